// Listens to someone else's feed, and sends nothing.
#pragma once

#include <map>

#include "traffic/cadence.hpp"
#include "traffic/feed_sequence.hpp"
#include "traffic/task.hpp"

namespace cm {

struct FeedPlan {
  FeedFormat format;
  Duration duration = 10s;          ///< From the join; with `wait`, from the first packet.
  std::optional<Duration> wait;     ///< For the first packet. Zero is no limit.
  std::optional<Duration> max_gap;  ///< By default a second, or ten mean intervals of a slow feed.
  bool tolerates_loss = false;
  bool is_compared = false;  ///< With another copy, afterwards.
};

struct FeedGroup {
  Gid gid;                 ///< That its packets are sent to.
  std::uint16_t port = 0;  ///< 0 over RDMA.
  Address address;
  std::string name;
  std::vector<Address> sources;  ///< Each of them must be heard.
};

class FeedListener final : public Task {
 public:
  /// Sources past this many on one group are summed, with no sequence numbers. So are those past four
  /// thousand and two for each group, over all groups.
  static constexpr std::size_t most_sources = 64;

  /// The joins began at `joined`.
  FeedListener(const FeedPlan& plan, std::vector<FeedGroup> groups, TimePoint joined);

  Need take_turn(Channel& channel, TimePoint now) override;
  Totals totals() const override;
  void report(const Names& names, Outcome& outcome) const override;

  std::size_t group_count() const { return groups_.size(); }
  const FeedGroup& group(std::size_t position) const { return groups_[position].asked; }
  /// The positions of the groups on which nothing came.
  std::vector<std::size_t> silent_groups() const;
  /// Those of all the group's sources together.
  FeedSequence::Summary numbers_of(std::size_t position) const;

 private:
  struct Source {
    Origin origin;
    FeedSequence numbers;
    Cadence cadence;
    BurstMeter bursts;
    std::uint64_t bytes = 0;
    std::uint64_t first_packets = 0;  ///< Those that came at the first instant, which a rate leaves out.
    std::uint64_t first_bytes = 0;
    std::uint64_t malformed = 0;
    std::uint32_t largest = 0;
  };
  struct Group {
    FeedGroup asked;
    Cadence cadence;
    std::map<std::pair<Gid, std::uint16_t>, Source> sources;  ///< By GID and LID.
    std::unique_ptr<Source> others;
  };
  struct Troubles;

  void take(std::span<const Message> packets, Channel& channel, TimePoint time, bool after_overrun);
  Source& source_of(Group& group, const Origin& origin);
  Flow flow_of(const Group& group, const Source& source) const;
  Duration gap_allowed(const Cadence& cadence) const;
  void examine(const Group& group, std::span<const Flow> flows, Troubles& troubles) const;
  void report_troubles(const Troubles& troubles, const Names& names, Findings& findings) const;

  const FeedPlan plan_;
  const TimePoint joined_;
  std::vector<Group> groups_;
  std::map<std::pair<Gid, std::uint16_t>, Group*> groups_by_address_;
  std::size_t spare_sources_;
  TimePoint end_;
  bool awaits_first_;
  std::optional<TimePoint> draining_since_;
  bool overran_ = false;
  bool overran_at_tail_ = false;
  bool done_ = false;
};

}  // namespace cm
