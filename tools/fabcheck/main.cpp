// fabcheck: is this host, this subnet, this whole fabric in order?
#include <algorithm>

#include "fabcheck/doctor_command.hpp"
#include "fabcheck/info_command.hpp"
#include "fabcheck/report_command.hpp"
#include "fabcheck/subcommand.hpp"
#include "fabcheck/subnet_command.hpp"

int main(int argc, char** argv) {
  using namespace tools;
  std::vector<std::unique_ptr<Subcommand>> subcommands;
  subcommands.push_back(info_command());
  subcommands.push_back(doctor_command());
  subcommands.push_back(subnet_command());
  subcommands.push_back(report_command());

  const std::vector<std::string> arguments(argv + 1, argv + argc);
  bool json = std::find(arguments.begin(), arguments.end(), "--json") != arguments.end();
  Command fabcheck{"fabcheck", "Checks an RDMA fabric and names what is wrong."};
  for (const auto& subcommand : subcommands) {
    fabcheck.subcommands.push_back(subcommand->describe());
    fabcheck.subcommands.back().add(
        {{"--json", "", "One JSON document on stdout; text moves to stderr", flag(json)}});
  }
  const Parsed parsed = parse(fabcheck, arguments);
  Console console("fabcheck", json);
  if (parsed.outcome != Parsed::Outcome::Run) {
    console.lines(parsed.text);
    return parsed.outcome == Parsed::Outcome::Error ? exit_status::usage : exit_status::pass;
  }
  for (std::size_t index = 0; index < subcommands.size(); ++index) {
    if (fabcheck.subcommands[index].name == parsed.subcommand) return subcommands[index]->run(console);
  }
  return exit_status::usage;
}
