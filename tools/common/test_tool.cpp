#include "common/test_tool.hpp"

#include <fmt/format.h>

#include <map>

#include "common/program.hpp"
#include "core/exhaustion.hpp"
#include "device/machine_limits.hpp"
#include "provider/providers.hpp"
#include "report/group_text.hpp"
#include "report/json.hpp"
#include "report/text.hpp"
#include "run/ignored_options.hpp"

namespace tools {
namespace {

using namespace std::chrono_literals;

constexpr int usage_status = 1;

// What happened since its last line.
class Meter {
 public:
  std::string line(cm::Duration elapsed, const cm::Totals& totals) {
    const double seconds = cm::to_seconds(elapsed - std::exchange(elapsed_, elapsed));
    const cm::Totals before = std::exchange(totals_, totals);
    const auto part = [&](std::string_view name, std::uint64_t now, std::uint64_t then) {
      return fmt::format(" {} {} ({:.0f}/s),", name, now, static_cast<double>(now - then) / seconds);
    };
    std::string text = fmt::format("{:.1f} s:", cm::to_seconds(elapsed));
    if (totals.sent > 0) text += part("sent", totals.sent, before.sent);
    if (totals.received > 0 || totals.sent == 0) {
      text +=
          part("received", totals.received, before.received) + fmt::format(" missing {},", totals.missing);
    }
    text.pop_back();
    return text;
  }

 private:
  cm::Duration elapsed_{};
  cm::Totals totals_;
};

}  // namespace

int TestTool::main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  bool json = mentions_json(arguments);
  Command command = describe();
  command.add({{"--interval", "SECONDS", "Print the running counts this often", seconds(interval_, 0.01)},
               {"--json", "", "One JSON document on stdout; text moves to stderr", flag(json)}});
  const Parsed parsed = parse(command, arguments);
  console_.emplace(command.name, json);
  try {
    if (parsed.outcome == Parsed::Outcome::Error) throw UsageError(parsed.text);
    if (parsed.outcome != Parsed::Outcome::Run) {
      console().document(parsed.text);
      // The stock tools have no -h, and so end with 1 after it.
      return leave(console(), parsed.outcome == Parsed::Outcome::ShortHelp ? usage_status : 0, 1, 0);
    }
    given_ = parsed.given;
    for (const std::string& doubt : parsed.warnings)
      usage_warnings_.push_back(cm::warning(cm::cause::bad_argument, doubt, "Correct the command line."));
    finish_options();
  } catch (const UsageError& problem) {
    report_usage_error(console(), problem.what(), command.name);
    return usage_status;
  }

  is_running_ = true;
  for (cm::Finding& warning : std::exchange(usage_warnings_, {})) warn_of_usage(std::move(warning));

  const auto report_failure = [this](const cm::Finding& failure) {
    cm::RunResult result = failed_run(console().tool(), failure);
    result.provider = options_.provider;
    return report(std::move(result));
  };
  const LastResort last_resort(report_failure);
  cm::allow_many_descriptors();
  std::optional<cm::EventLoop> loop;  // It catches signals until the report is written.
  try {
    loop.emplace().catch_signals();
    return report(run(*loop));
  } catch (const std::exception& thrown) {
    return report_failure(cm::finding_of(thrown));
  }
}

int TestTool::report(cm::RunResult result) {
  result.tool = console().tool();
  const int status = conclude(result);
  result.findings.insert(result.findings.end(), usage_warnings_.begin(), usage_warnings_.end());
  if (console().wants_json() && !console().wrote_document()) console().document(cm::to_json_text(result));
  return leave(console(), status, 1, cm::stop_signal());
}

int TestTool::conclude(cm::RunResult& result) {
  const cm::Finding* failure = cm::first_error(result.findings);
  if (moved_data_ && failure == nullptr) console().line("data transfers complete");
  print_flows(result);
  if (failure != nullptr) print_stock_errors(*failure);
  print_findings(result.findings);
  if (moved_data_ && failure == nullptr && result.role == "sender" && options_.traffic.receivers == 0) {
    say("this pass means sent, not received: read the receivers' output, or use --receivers");
  }
  result.return_status = failure != nullptr ? cm::return_status(*failure) : 0;
  console().line("test complete");
  console().line(fmt::format("return status {}", *result.return_status));
  return *result.return_status & 0xff;
}

void TestTool::ignore(std::initializer_list<std::string> options, std::string_view reason) {
  for (const std::string& option : options) {
    if (was_given(option) && ignored_.insert(option).second)
      warn_of_usage(cm::ignored_option(option, reason));
  }
}

void TestTool::warn_of_usage(cm::Finding warning) {
  // At once, since the run may be long; but not ahead of an error of usage.
  if (is_running_) console().error_line(fmt::format("{}: warning: {}", console().tool(), warning.message));
  usage_warnings_.push_back(std::move(warning));
}

void TestTool::ignore_unused_datagram_options() {
  const cm::TrafficPlan& traffic = options_.traffic;
  if (traffic.count == 0 || traffic.size == 0) {
    const std::string reason =
        fmt::format("{} 0 only sets up, and sends nothing", traffic.count == 0 ? "-C" : "-S");
    if (traffic.count != 0) ignore({"-C"}, reason);
    if (traffic.size != 0) ignore({"-S"}, reason);
    ignore({"--receivers", "--senders", "--ping-pong", "--sweep", "--rate", "--burst", "--max-loss",
            "--interval", "--hop-limit", "--sl", "--tx-depth", "--rx-depth", "--batch", "--inline", "--poll",
            "--pin"},
           reason);
    if (is_multicast(options_.node.role)) ignore({"--wait", "--tos"}, reason);
    if (options_.settle > cm::Duration::zero()) ignore({"--settle"}, reason);
  }
  if (!cm::abilities_of(options_.provider).rdma)
    ignore({"--inline", "--tx-depth", "-o", "-l"}, "it applies to a QP, and this provider uses UDP sockets");
}

void TestTool::say(const std::string& text) {
  console().line(console().tool() + ": " + text);
}

cm::TestObserver TestTool::observer() {
  cm::TestObserver observer{[this](cm::Stage stage) { print_stage(stage); },
                            [this](const cm::PathFacts& facts, bool) { describe_path(facts); }};
  if (interval_) {
    observer.tickers.push_back(
        {*interval_, [this, meter = Meter()](cm::Duration elapsed, const cm::Totals& totals) mutable {
           say(meter.line(elapsed, totals));
         }});
  }
  if (console().shows_progress()) {
    observer.tickers.push_back(
        {500ms, [this, meter = Meter()](cm::Duration elapsed, const cm::Totals& totals) mutable {
           console().progress(meter.line(elapsed, totals));
         }});
  }
  return observer;
}

void TestTool::describe_path(const cm::PathFacts& facts) {
  if (std::exchange(path_described_, true)) return;
  const cm::Endpoint endpoint = cm::endpoint_of(facts);
  std::string text = fmt::format("provider {}, device {}", options_.provider, endpoint.device);
  if (endpoint.port) text += fmt::format(", port {}", *endpoint.port);
  text += endpoint.gid.empty() ? ", address " + endpoint.name
                               : fmt::format(", GID {} (index {})", endpoint.gid, *endpoint.gid_index);
  if (endpoint.pkey) text += ", pkey " + endpoint.pkey->text();
  text += fmt::format(", MTU {}", *endpoint.active_mtu);
  if (facts.path_mtu != 0 && facts.path_mtu != endpoint.active_mtu)
    text += fmt::format(" (path {})", facts.path_mtu);
  if (endpoint.inline_size) text += fmt::format(", inline {}", *endpoint.inline_size);
  say(text);
}

void TestTool::print_stage(cm::Stage stage) {
  switch (stage) {
    case cm::Stage::Listening:
      return say(fmt::format("listening on port {}, provider {}", options_.node.port, options_.provider));
    case cm::Stage::Connecting: return say("connecting");
    case cm::Stage::Joining: return say("joining");
    case cm::Stage::Sending: console().line("initiating data transfers"); break;
    case cm::Stage::Receiving: console().line("receiving data transfers"); break;
    case cm::Stage::Replying: console().line("sending replies"); break;
  }
  moved_data_ = true;
}

void TestTool::print_flows(const cm::RunResult& result) {
  const std::size_t groups = cm::count_groups(result.flows);
  if (groups > cm::most_rows_of_groups) {
    console().lines(cm::many_groups_text(result.flows));
  } else {
    print_each_flow(result.flows);
  }
  if (groups > 1) say(cm::total_line(result.flows));
}

void TestTool::print_each_flow(std::vector<cm::Flow> shown) {
  constexpr std::size_t most_rows = 1024;
  if (shown.size() > most_rows) {
    const auto well = std::stable_partition(
        shown.begin(), shown.end(), [](const cm::Flow& flow) { return flow.lost > 0U || flow.corrupt > 0U; });
    say(fmt::format("{} of {} flows lost or damaged messages; --json lists them all", well - shown.begin(),
                    shown.size()));
    shown.erase(std::min(well, shown.begin() + most_rows), shown.end());
  }
  const bool as_table = options_.traffic.receivers > 0 || shown.size() > 2;
  if (as_table) console().lines(cm::flow_table(shown));
  for (const cm::Flow& flow : shown) {
    if (!as_table || !flow.outages.empty()) say(as_table ? cm::flow_name(flow) + ":" : cm::flow_line(flow));
    console().lines(cm::outage_lines(flow));
  }
}

// Thousands of QPs or sockets may each have the same trouble, in words that differ by a name.
void TestTool::print_findings(const cm::Findings& findings) {
  constexpr std::size_t most_of_a_cause = 16;
  std::map<std::pair<cm::Severity, std::string>, std::size_t> counts;
  for (const cm::Finding& finding : findings) {
    if (++counts[{finding.severity, finding.cause}] <= most_of_a_cause)
      console().lines(cm::findings_text({&finding, 1}, console().tool() + ": "));
  }
  for (const auto& [kind, count] : counts) {
    if (count <= most_of_a_cause) continue;
    say(fmt::format("{} more with the cause {}; --json lists them all", count - most_of_a_cause,
                    kind.second));
  }
}

// The lines of the stock tools that scripts look for.
void TestTool::print_stock_errors(const cm::Finding& finding) {
  const auto* event = cm::evidence_of<std::string>(finding, "event");
  const auto* status = cm::evidence_of<std::int64_t>(finding, "status");
  if (event != nullptr && status != nullptr) say(fmt::format("event: {}, error: {}", *event, *status));
  if (finding.cause == cm::cause::message_too_large &&
      cm::evidence_of<std::int64_t>(finding, "message_size") != nullptr) {
    say(finding.message);
    if (options_.node.role == cm::Role::DatagramServer) say("failing connection request");
  }
}

}  // namespace tools
