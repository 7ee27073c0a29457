#include "common/options.hpp"

#include <fmt/format.h>

#include "core/text.hpp"
#include "provider/providers.hpp"
#include "traffic/payload.hpp"

namespace tools {

Reader provider(std::string& name) {
  return [&name](const std::string& text) { name = as_usage([&] { return cm::provider_name(text); }); };
}

Reader partition_value(std::optional<cm::Pkey>& partition) {
  return [&partition](const std::string& text) {
    const bool bare = !cm::lower_case(text).starts_with("0x");
    if (bare && !cm::parse_unsigned(text) && cm::parse_unsigned("0x" + text))
      throw UsageError(fmt::format("\"{0}\" is not a decimal number. Was 0x{0} meant?", text));
    partition = cm::Pkey{static_cast<std::uint16_t>(read_number(text, 1, 0xffff))};
    if (!partition->is_valid())
      throw UsageError(fmt::format("{} names no partition: its low 15 bits are 0.", text));
    if (const auto meant = bare ? cm::read_as_hexadecimal(*partition) : std::nullopt)
      throw UsageWarning(fmt::format("{} is read as decimal, which is {}. Was {} meant?", text,
                                     partition->text(), meant->text()));
  };
}

std::vector<Option> pkey_options(cm::PkeyChoice& choice) {
  const auto read_index = [&choice](const std::string& text) {
    const std::uint64_t index = read_number(text, 0, 0xffff);
    if (index > cm::largest_pkey_index) {
      throw UsageError(fmt::format("An index is at most {}; for a pkey's value, use --partition {}.",
                                   cm::largest_pkey_index, text));
    }
    choice.index = static_cast<std::uint16_t>(index);
  };
  const auto read_partition = [&choice](const std::string& text) {
    if (choice.index) throw UsageError("--pkey makes the same choice; give one of them.");
    partition_value(choice.partition)(text);
  };
  return {{"-Y,--pkey,--pkey_index", "INDEX", "Slot of the port's pkey table, 0 to 127", read_index},
          {"--partition", "PKEY", "The same choice by value, such as 0x8001", read_partition}};
}

std::vector<Option> deadline_options(cm::TrafficPlan& traffic) {
  return {{"--wait", "SECONDS",
           "Longest wait for the first sign of a peer (60, but --timeout for udaddy's client; 0 is no limit)",
           seconds(traffic.wait)},
          {"--timeout", "SECONDS", "Longest silence after that, and each set-up step's limit (5)",
           seconds(traffic.timeout, 0.001)}};
}

std::vector<Option> datagram_options(cm::TestOptions& options) {
  cm::TrafficPlan& traffic = options.traffic;
  cm::NodeConfig& node = options.node;
  const auto read_rate = [&traffic](const std::string& text) {
    const cm::Rate rate = as_usage([&] { return cm::parse_rate(text); });
    traffic.rate = rate.per_second;
    traffic.rate_unit = rate.unit;
  };
  return {
      {.names = "--max-loss",
       .value_name = "PERCENT",
       .help = "Loss that still passes (0)",
       .read = real(options.max_loss, 0, 100),
       .keeps_prefixes = true},
      {"--duration", "SECONDS", "Send for a time, not a count", seconds(traffic.duration, 0.001)},
      {"--rate", "PER_SECOND",
       "Pace the sender, over all its QPs and groups: messages, or bits as in 100Mbit", read_rate},
      {"--burst", "N", "With --rate: messages that leave together (1)", number(traffic.burst, 1, 1'000'000)},
      {"--sweep", "", "Sizes 32, 64, ... up to -S or the MTU; give it to both ends", flag(traffic.sweep)},
      {"--sl", "N", "Service level", number(node.path.sl, 0, 15)},
      {"--hop-limit", "N", "Hop limit, or TTL", number(node.path.hop_limit, 1, 255)},
      {"--threads", "N", "Threads, each with a QP of its own (1)", number(options.tuning.threads, 1, 1024)},
      {"--tx-depth", "N", "Send queue depth (128)", number(node.queues.send_depth, 1, 1 << 16)},
      {"--rx-depth", "N", "Receive queue depth (from the count)", number(options.receive_depth, 1, 1 << 20)},
      {"--batch", "N", "Messages for each post and poll (32)", number(node.queues.batch, 1, 1024)},
  };
}

std::vector<Option> tuning_options(cm::TestOptions& options) {
  const auto read_polling = [&options](const std::string& text) {
    if (text != "adaptive" && text != "busy" && text != "sleep") {
      throw UsageError(fmt::format("\"{}\" is not adaptive, busy or sleep.", text));
    }
    options.tuning.polling = text == "busy"    ? cm::Polling::Busy
                             : text == "sleep" ? cm::Polling::Sleep
                                               : cm::Polling::Adaptive;
  };
  return {{"--inline", "BYTES", "Largest message to send inline (by device)",
           number(options.node.queues.inline_size, 0, 4096)},
          {"--poll", "MODE", "How to wait for completions: adaptive, busy or sleep", read_polling},
          {"--pin", "", "Keep each thread on one CPU near the device", flag(options.tuning.pin)}};
}

void finish_datagram_options(cm::TestOptions& options, std::optional<std::uint32_t> size) {
  cm::TrafficPlan& traffic = options.traffic;
  traffic.size = size.value_or(traffic.size);
  options.sweep_to_mtu = traffic.sweep && !size;
  const bool needs_header = traffic.duration || traffic.sweep || traffic.ping_pong || traffic.receivers > 0;
  if (needs_header && traffic.size < cm::header_size) {
    throw UsageError(
        fmt::format("--duration, --sweep, --ping-pong and --receivers need -S {} or more, for the header.",
                    cm::header_size));
  }
  if (traffic.duration && traffic.count == 0)
    throw UsageError("-C 0 only sets up, so it cannot go with --duration.");
  if (traffic.burst > 1 && traffic.rate == 0) throw UsageError("--burst needs --rate.");
}

}  // namespace tools
