// Takes datagrams from any number of senders, counts each apart, and knows when no more will come.
#pragma once

#include <atomic>
#include <unordered_map>

#include "traffic/plan.hpp"
#include "traffic/replies.hpp"
#include "traffic/strangers.hpp"

namespace cm {

/// When any receiver of a run last heard a peer. A sender may serve its QPs one after another.
class Presence {
 public:
  void note(TimePoint now) {
    if (now > last_heard() + 1ms) last_heard_.store(now, std::memory_order_relaxed);
  }
  TimePoint last_heard() const { return last_heard_.load(std::memory_order_relaxed); }
  bool was_heard() const { return last_heard() != TimePoint(); }

 private:
  std::atomic<TimePoint> last_heard_;
};

/// What sets one group of a list apart.
struct GroupTerms {
  std::uint16_t port = 0;     ///< Under `ip`.
  std::uint32_t sources = 0;  ///< That were named, and so must be heard.
};

struct Listening {
  TrafficPlan plan;
  Unmarked unmarked = Unmarked::OfTheSize;
  /// Empty for unicast. Each is the GID that its datagrams are sent to, and the user's name for it.
  std::vector<std::pair<Gid, std::string>> groups;
  std::uint64_t identity = 0;  ///< See `Replies`.
  TimePoint joined;
  std::optional<Duration> join_time;
  std::shared_ptr<Presence> presence = std::make_shared<Presence>();
  std::optional<std::uint8_t> tos;  ///< The class that the user gave this end.
  std::vector<GroupTerms> terms;    ///< Empty, or one for each of `groups`.
};

class Receiver final : public Task {
 public:
  using ReplyHandler = std::function<void(const Packet&, const Origin&, TimePoint)>;

  /// `on_reply` gets what is meant for a sender on the same QP.
  explicit Receiver(Listening listening, ReplyHandler on_reply = {});

  Need take_turn(Channel& channel, TimePoint now) override;
  Totals totals() const override;
  void report(const Names& names, Outcome& outcome) const override;

  /// Starts the count of silence again, on every QP of the run.
  void expect_peer(TimePoint now);
  /// Every group has been promised its count, and every sender has ended.
  bool has_everything() const { return short_groups_ == 0 && open_streams_ == 0; }
  /// Where its first counted message came from.
  const std::optional<QueueAddress>& first_sender() const { return first_sender_; }
  /// The positions of the groups on which no datagram of any kind came.
  std::vector<std::size_t> silent_groups() const;

 private:
  struct Group {
    std::uint64_t promised = 0;
    std::uint32_t senders = 0;
    std::uint64_t unverified = 0;
    std::uint32_t senders_wanted = 1;
    bool had_datagrams = false;
  };
  struct Stream {
    Inflow inflow;
    std::size_t group;
    std::uint32_t number;
    bool ended = false;
    bool awaits_farewell = false;
    std::optional<TimePoint> report_time;
  };

  void take_batch(std::span<const Message> batch, Channel& channel, TimePoint now);
  void take(const Message& message, Channel& channel, TimePoint now);
  void take_stranger(const Message& message, bool damaged, Channel& channel, TimePoint now);
  void take_end(Stream& stream, const Packet& packet, TimePoint now);
  Stream* find_stream(const Header& header, const Message& message, Channel& channel);
  std::optional<std::size_t> group_of(const Origin& origin) const;
  bool is_short(const Group& group) const;
  void credit(std::size_t group, std::uint64_t promised, std::uint32_t senders);
  void withdraw(std::size_t group, std::uint64_t promised);
  void note_progress(Stream& stream, TimePoint now);
  TimePoint deadline() const;

  void report_streams(const Names& names, Outcome& outcome) const;
  void report_strangers(const Names& names, Outcome& outcome) const;
  void report_shortage(const Names& names, Outcome& outcome) const;
  void report_silence(const std::string& place, const std::string& check_path, Outcome& outcome) const;
  void report_unmet_plan(const Names& names, Outcome& outcome) const;
  void report_shared_hosts(Outcome& outcome) const;
  Flow named(Flow flow, const Origin& origin, const Names& names) const;

  const Listening listening_;
  const TrafficPlan& plan_ = listening_.plan;
  ReplyHandler on_reply_;
  Replies replies_;
  std::map<std::pair<Gid, std::uint16_t>, std::size_t> group_positions_;
  std::vector<Group> groups_;
  std::unordered_map<std::uint32_t, Stream> streams_;
  std::vector<Stream*> streams_in_order_;
  std::map<Strangers::Key, Stream*> streams_by_origin_;
  Stream* latest_ = nullptr;
  Strangers strangers_;
  std::optional<QueueAddress> first_sender_;

  std::size_t short_groups_;
  std::size_t open_streams_ = 0;
  std::size_t awaiting_farewell_ = 0;
  bool wants_several_senders_ = false;
  bool has_caught_up_ = false;
  bool saw_gaps_ = false;
  TimePoint silent_since_;
  TimePoint cutoff_ = never;
  Duration longest_spread_{};
  bool done_ = false;
};

}  // namespace cm
