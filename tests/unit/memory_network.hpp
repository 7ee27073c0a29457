// Channels in memory and a made-up clock, so that traffic tasks run for minutes in no time, the same each
// time.
#pragma once

#include <deque>
#include <functional>

#include "diagnosis/flows.hpp"
#include "traffic/exchange.hpp"

namespace cm::memory {

using Bytes = std::vector<std::byte>;

inline Gid group_gid(std::size_t position = 0) {
  return Address::parse("239.1.1.1")->plus(static_cast<std::uint32_t>(position)).gid();
}

/// Host N is "LID N".
inline Origin origin_of(std::uint16_t host, const Gid& group = group_gid()) {
  return {{.lid = host, .qpn = host}, group};
}

inline Bytes message_with(const Header& header, std::uint32_t size) {
  Bytes bytes(size);
  write_messages(bytes.data(), size, 1, size, header);
  return bytes;
}

struct Datagram {
  Origin origin;
  Bytes bytes;
  std::uint16_t to = 0;  ///< A host, or 0 for the group in `origin`.

  Packet packet() const {
    const auto size = static_cast<std::uint32_t>(bytes.size());
    return read_packet(bytes.data(), size, size);
  }
  bool is(Kind kind) const { return packet().header.kind == kind; }
  std::uint64_t sequence() const { return packet().header.sequence; }
};

class MemoryChannel final : public Channel {
 public:
  static constexpr std::uint32_t batch = 32;

  explicit MemoryChannel(std::uint16_t own_host, std::uint32_t buffer_size = 1024) : host(own_host) {
    buffer_size_ = buffer_size;
  }

  void arrive(Datagram datagram) {
    if (inbox.size() < depth) return inbox.push_back(std::move(datagram));
    overflowed_ = true;
  }

  SendBuffers reserve(std::uint32_t most, std::uint32_t /*size*/) override {
    confirm();
    const auto count =
        static_cast<std::uint32_t>(std::min<std::uint64_t>(most, batch - sends_.outstanding()));
    reserved_ = Bytes(std::size_t{count} * buffer_size_);
    return {reserved_.data(), buffer_size_, count};
  }
  void send(std::uint32_t count, std::uint32_t size, Destination destination) override {
    const bool unicast = destination >= first_host || peer != 0;
    const auto to = static_cast<std::uint16_t>(destination >= first_host ? destination - first_host : peer);
    for (std::size_t at = 0; at < count; ++at) {
      const std::byte* data = &reserved_[at * buffer_size_];
      outbox.push_back({origin_of(host, unicast ? Gid{} : group_gid(destination)), {data, data + size}, to});
    }
    sends_.posted += count;
  }
  void confirm() override {
    if (completes_sends) sends_.confirmed = sends_.posted;
  }
  Destination destination_for(const QueueAddress& address, std::optional<std::uint8_t>) override {
    return first_host + address.lid;
  }

  std::span<const Message> receive() override {
    held_.clear();
    messages_.clear();
    for (; !inbox.empty() && held_.size() < batch; inbox.pop_front()) {
      const Bytes& whole = inbox.front().bytes;
      // Only what fits, so that a sanitizer sees any read beyond it.
      const auto readable = static_cast<std::ptrdiff_t>(std::min<std::size_t>(whole.size(), buffer_size_));
      held_.push_back({inbox.front().origin, {whole.begin(), whole.begin() + readable}});
      messages_.push_back({held_.back().bytes.data(), static_cast<std::uint32_t>(whole.size()),
                           static_cast<std::uint32_t>(messages_.size())});
    }
    return messages_;
  }
  Origin origin(const Message& message) const override { return held_[message.position].origin; }
  bool overflowed() override { return overflowed_; }
  int descriptor() const override { return -1; }
  bool arm(bool) override { return true; }
  void woken() override {}

  const std::uint16_t host;
  std::uint16_t peer = 0;  ///< Where destination 0 leads, if not to a group.
  std::size_t depth = SIZE_MAX;
  bool completes_sends = true;
  std::deque<Datagram> inbox;
  std::vector<Datagram> outbox;

 private:
  static constexpr Destination first_host = 1 << 16;
  Bytes reserved_;
  std::deque<Datagram> held_;
  std::vector<Message> messages_;
  bool overflowed_ = false;
};

inline constexpr TimePoint start{1000s};

struct MemoryHost {
  MemoryChannel channel;
  std::unique_ptr<Task> task;
  TimePoint stalled_until = start;
  Need need = Need::another_turn();
  std::optional<Duration> ended;
  Findings thrown;

  /// With the flows judged, as a run would.
  Outcome outcome() const {
    Outcome outcome{.findings = thrown};
    task->report({"LID " + std::to_string(channel.host), channel.peer != 0 ? "the peer" : ""}, outcome);
    for (Finding& finding : judge_flows(outcome.flows, 0)) outcome.findings.push_back(std::move(finding));
    return outcome;
  }
  Flow flow(std::size_t position = 0) const { return outcome().flows.at(position); }
  /// The causes of the errors, or of the warnings, with spaces between.
  std::string causes(Severity severity = Severity::Error) const {
    std::string text;
    for (const Finding& finding : outcome().findings) {
      if (finding.severity == severity) text += (text.empty() ? "" : " ") + finding.cause;
    }
    return text;
  }
};

/// Gives a task a turn only when it has asked for one, so a task that forgets to ask never ends.
class Network {
 public:
  static constexpr Duration latency = 10us;

  MemoryHost& add(std::unique_ptr<Task> task, std::uint32_t buffer_size = 1024) {
    const auto number = static_cast<std::uint16_t>(hosts_.size() + 1);
    return hosts_.emplace_back(MemoryHost{MemoryChannel(number, buffer_size), std::move(task)});
  }
  MemoryHost& add_sender(const TrafficPlan& plan, std::size_t groups = 1) {
    return add(std::make_unique<Sender>(Sending{plan, std::vector<std::string>(groups, "group")}));
  }
  MemoryHost& add_receiver(const TrafficPlan& plan, std::size_t groups = 1) {
    Listening listening{.plan = plan, .identity = (hosts_.size() + 1) << 32, .joined = now_};
    for (std::size_t at = 0; at < groups; ++at) listening.groups.emplace_back(group_gid(at), "group");
    return add(std::make_unique<Receiver>(std::move(listening)), std::max(plan.size, size_with_body));
  }
  /// The client is host 1, and the server host 2.
  MemoryHost& add_exchange(Exchange::Side side, const TrafficPlan& plan, bool peer_reports = true) {
    MemoryHost& host =
        add(std::make_unique<Exchange>(side, Listening{.plan = plan, .joined = now_}, peer_reports, nullptr));
    host.channel.peer = side == Exchange::Side::Client ? 2 : 1;
    return host;
  }

  /// Sends from outside the hosts.
  void inject(Datagram datagram, Duration delay = {}) {
    in_flight_.emplace(now_ + delay, std::move(datagram));
  }

  /// Runs until every task has ended, which it returns, or until `limit` since the start.
  bool run(Duration limit = 300s) {
    while (now_ < start + limit) {
      deliver();
      TimePoint next = in_flight_.empty() ? never : in_flight_.begin()->first;
      bool all_ended = true;
      for (MemoryHost& host : hosts_) {
        if (next_turn(host) <= now_) give_turn(host);
        next = std::min(next, next_turn(host));
        all_ended = all_ended && host.ended;
      }
      if (all_ended) return true;
      if (!in_flight_.empty()) next = std::min(next, in_flight_.begin()->first);
      now_ = std::clamp(next, now_ + 1us, std::max(start + limit, now_ + 1us));
    }
    return false;
  }
  Duration elapsed() const { return now_ - start; }

  /// How many copies of a datagram reach a host. It may change the datagram.
  std::function<int(Datagram&, std::uint16_t host)> copies = [](Datagram&, std::uint16_t) { return 1; };

 private:
  TimePoint next_turn(const MemoryHost& host) const {
    if (host.ended) return never;
    const bool ready =
        host.need.kind == Need::Kind::AnotherTurn || !host.channel.inbox.empty() ||
        (host.need.for_sends && host.channel.completes_sends && host.channel.sends().outstanding() > 0);
    return std::max(ready ? now_ : host.need.until, host.stalled_until);
  }

  void give_turn(MemoryHost& host) {
    try {
      host.need = host.task->take_turn(host.channel, now_);
    } catch (const Failure& failure) {
      host.thrown.push_back(failure.finding());
      host.need = Need::nothing();
    }
    if (host.need.is_done()) host.ended = elapsed();
    for (Datagram& datagram : std::exchange(host.channel.outbox, {})) inject(std::move(datagram), latency);
  }

  void deliver() {
    while (!in_flight_.empty() && in_flight_.begin()->first <= now_) {
      const Datagram sent = std::move(in_flight_.extract(in_flight_.begin()).mapped());
      for (MemoryHost& host : hosts_) {
        const std::uint16_t number = host.channel.host;
        if (host.ended || (sent.to != 0 ? sent.to != number : sent.origin.sender.lid == number)) continue;
        Datagram datagram = sent;
        for (int left = copies(datagram, number); left > 0; --left) host.channel.arrive(datagram);
      }
    }
  }

  TimePoint now_ = start;
  std::deque<MemoryHost> hosts_;
  std::multimap<TimePoint, Datagram> in_flight_;
};

}  // namespace cm::memory
