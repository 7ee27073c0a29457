#include "fabcheck/info_command.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.hpp"
#include "fabcheck/local_check.hpp"
#include "report/info.hpp"
#include "report/text.hpp"

namespace tools {
namespace {

class InfoCommand : public Subcommand {
 public:
  Command describe() override {
    return {"info",
            "Lists this host's RDMA ports and what each can do.",
            "  fabcheck info\n"
            "  fabcheck info mlx5_0 --attr active_mtu\n",
            {{"device", "DEVICE[:PORT]", "Only this device", device_and_port(device_, port_)},
             {"-i,--ib-port", "N", "Only this port", number(port_, 1, 255)},
             {"--attr", "NAME", "Only this attribute's value, for scripts",
              [this](const std::string& name) { choose_attribute(name); }}}};
  }

  int run(Console& console) override {
    const cm::Inventory inventory = cm::take_inventory(device_, port_);
    const cm::RunResult result = local_result(inventory.findings);
    console.lines(attribute_.empty() ? inventory_text(inventory) : attribute_text(inventory, attribute_));
    // A script that reads a value from stdout must not get a finding in its place.
    if (attribute_.empty()) {
      console.lines(cm::findings_text(result.findings));
    } else {
      for (const cm::Finding& finding : result.findings) {
        console.error_line(fmt::format("{}: {} {}", finding.cause, finding.message, finding.fix));
      }
    }
    if (console.wants_json()) console.document(inventory_json(inventory, result));
    return exit_status_of(result);
  }

 private:
  void choose_attribute(const std::string& name) {
    const std::vector<std::string> names = cm::attribute_names();
    if (std::find(names.begin(), names.end(), name) == names.end()) {
      throw UsageError(
          fmt::format("\"{}\" is not an attribute. They are {}.", name, cm::list_of(names, names.size())));
    }
    attribute_ = name;
  }

  std::string device_;
  std::optional<std::uint8_t> port_;
  std::string attribute_;
};

}  // namespace

std::unique_ptr<Subcommand> info_command() {
  return std::make_unique<InfoCommand>();
}

}  // namespace tools
