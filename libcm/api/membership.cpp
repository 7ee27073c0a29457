#include "api/membership.hpp"

#include <algorithm>

#include "api/arguments.hpp"
#include "provider/providers.hpp"
#include "run/explain.hpp"

namespace cm {
namespace {

constexpr std::uint32_t largest_udp_payload = 65535;

NodeConfig config_of(const JoinOptions& options, const std::string& provider) {
  const std::optional<Address> group = Address::parse(options.group);
  require_option(group && group->is_multicast(), "group", "a multicast address such as 239.1.1.1");
  const std::optional<Address> source = Address::parse(options.source);
  require_option(options.source.empty() || (source && source->family() == group->family()), "source",
                 "a numeric address of the group's family");
  require_option(options.port > 0, "port", "from 1 to 65535");
  require_option(options.queue_depth > 0 && options.queue_depth <= 65536, "queue_depth", "from 1 to 65536");
  return {.role = Role::MulticastReceiver,
          .source = source,
          .pkey = checked_partition(options.partition),
          .port = options.port,
          .groups = {*group},
          // The kernel puts fragments together, so a UDP datagram can be larger than the MTU.
          .queues = {.send_depth = 1,
                     .receive_depth = options.queue_depth,
                     .buffer_size = abilities_of(provider).rdma ? 0 : largest_udp_payload},
          .timeout = checked_duration(options.timeout, 1ms, "timeout")};
}

// The channel's buffers are reused by its next call, which may come before the handler has run.
Batch copy_of(std::span<const Message> messages, const Channel& channel) {
  const auto readable = [&](const Message& message) { return std::min(message.size, channel.buffer_size()); };
  std::size_t total = 0;
  for (const Message& message : messages) total += readable(message);
  const auto bytes = std::make_shared<std::vector<std::byte>>();
  bytes->reserve(total);
  Batch batch{.storage = bytes};
  batch.datagrams.reserve(messages.size());
  std::optional<QueueAddress> previous;
  for (const Message& message : messages) {
    const std::byte* copy = bytes->data() + bytes->size();
    bytes->insert(bytes->end(), message.data, message.data + readable(message));
    const QueueAddress sender = channel.origin(message).sender;
    batch.datagrams.push_back({{copy, readable(message)},
                               sender == previous ? batch.datagrams.back().sender : sender.host_text(),
                               sender.qpn});
    previous = sender;
  }
  return batch;
}

}  // namespace

// The chore calls a copy, since the call may destroy the chore.
Membership::Membership(EventLoop& loop, const JoinOptions& options, const Callback& on_news)
    : loop_(loop), news_(loop, [on_news] { Callback{on_news}(); }) {
  const std::string provider = provider_name(options.provider);
  const NodeConfig config = config_of(options, provider);
  try {
    provider_ = make_provider(provider, loop);
    node_.emplace(loop, config, provider_->create_backend(config));
  } catch (const Failure& failure) {
    fail(explain_failure(failure.finding(), provider, config, {}).front());
  }
  node_->on_change([this] { news_.post(); });
}

JoinResult Membership::describe() {
  const Port& port = *node_->facts().port;
  return {take_findings(), port.device, port.active_mtu};
}

std::optional<Batch> Membership::receive() {
  Channel* channel = node_->channel();
  if (channel == nullptr) return std::nullopt;
  // The watch makes the descriptor non-blocking, which `woken` relies on.
  if (!watch_) watch_.emplace(loop_, channel->descriptor());
  if (std::exchange(readable_, false)) channel->woken();
  std::span<const Message> messages = channel->receive();
  if (messages.empty() && !channel->fault()) {
    channel->arm(false);
    messages = channel->receive();  // What arrived before it was armed.
  }
  if (channel->fault()) {
    node_->report_fault(*channel->fault());
  } else if (messages.empty()) {
    watch_->when_readable([this] {
      readable_ = true;
      news_.post();
    });
  }
  if (messages.empty()) return std::nullopt;
  Batch batch = copy_of(messages, *channel);
  batch.overrun = channel->overflowed();
  batch.findings = take_findings();
  return batch;
}

Findings Membership::take_findings() {
  Findings fresh;
  for (Finding& finding : node_->findings()) {
    if (finding.severity == Severity::Error) {
      // Until the node gives up, this is only what it is recovering from.
      if (has_failed())
        fresh = explain_failure(finding, std::string(provider_->name()), node_->config(), node_->facts());
    } else if (std::find(taken_.begin(), taken_.end(), finding) == taken_.end()) {
      taken_.push_back(finding);
      fresh.push_back(std::move(finding));
    }
  }
  return fresh;
}

}  // namespace cm
