#include "fabcheck/watch_command.hpp"

#include <fmt/format.h>

#include "fabcheck/fabric_command.hpp"
#include "fabcheck/probe_options.hpp"
#include "run/whole_file.hpp"
#include "watch/watch.hpp"

namespace tools {
namespace {

class WatchCommand : public FabricCommand {
 public:
  Command describe() override {
    Command command{"watch",
                    "Probes a fabric gently until it is stopped, and says when each fault began, where it "
                    "is, and how long it "
                    "lasted. Run the same command on each host; the first that is running reports.",
                    "  fabcheck watch --hosts @hosts.txt --secret-file /etc/cmkit/secret\n"
                    "  fabcheck watch --hosts @hosts.txt --rails all --tos 104 --listen 0.0.0.0:9176 --json "
                    ">> events.jsonl\n",
                    {{"--interval", "SECONDS", "Between two diagnoses (10)",
                      [this](const std::string& time) {
                        options().watch->interval = cm::from_seconds(read_real(time, 0.5, 600));
                      }},
                     {"--listen", "ADDRESS:PORT", "Serve /metrics for Prometheus there",
                      [this](const std::string& place) { read_listen(place); }},
                     {"--secret-file", "FILE", "Only hosts that have the same secret can join or lead",
                      [this](const std::string& path) { secret_path_ = path; }},
                     {"--duration", "SECONDS", "End after this long", seconds(options().duration, 0.001)}}};
    options().watch.emplace();
    command.add(probe_options(options(), "ud,multicast,mtu,pkey"));
    return with_fabric_options(std::move(command));
  }

 private:
  void read_listen(const std::string& place) {
    const std::size_t colon = place.rfind(':');
    std::string host = place.substr(0, colon);
    const bool is_bracketed = host.starts_with('[') && host.ends_with(']');
    if (is_bracketed) host = host.substr(1, host.size() - 2);
    const std::optional<cm::Address> address = host.empty()          ? cm::Address()
                                               : host == "localhost" ? cm::Address::parse("127.0.0.1")
                                                                     : cm::Address::parse(host);
    if (colon == std::string::npos || !address || (!is_bracketed && host.find(':') != std::string::npos))
      throw UsageError(
          fmt::format("\"{}\" is not ADDRESS:PORT, such as 127.0.0.1:9176 or [::]:9176.", place));
    setup_.metrics_at = {*address,
                         static_cast<std::uint16_t>(read_number(place.substr(colon + 1), 1, 65535))};
  }

  void finish_options() override {
    if (options().only.contains(cm::Check::Rc))
      throw UsageError("A watch makes no RC connections. `fabcheck mesh` checks those.");
    if (!options().title.empty()) throw UsageError("A watch has no report for a --title.");
  }

  int conduct(cm::EventLoop& loop, Console& console) override {
    setup_.on_notice = [&](const std::string& line) { console.error_line("fabcheck: " + line); };
    setup_.on_event = [&](const cm::LoggedEvent& event) {
      console.wants_json() ? console.document(cm::event_json_line(event))
                           : console.lines(cm::event_text_line(event));
      return !console.has_lost_output();
    };
    setup_.read_hosts = [this] {
      if (!has_host_file()) cm::fail(cm::error(cm::cause::bad_argument, "It did not come from a file.", ""));
      return read_hosts();
    };
    if (secret_path_) {
      setup_.secret = cm::Secret(cm::read_whole_file(*secret_path_, 1), *secret_path_);
    } else {
      setup_.on_notice(
          "warning: With no --secret-file, any program on a listed host can join or lead this watch.");
    }
    setup_.options = options();
    return exit_status::of(cm::run_watch(loop, std::move(setup_)));
  }

  cm::WatchSetup setup_;
  std::optional<std::string> secret_path_;
};

}  // namespace

std::unique_ptr<Subcommand> watch_command() {
  return std::make_unique<WatchCommand>();
}

}  // namespace tools
