// The nodes of one socket, as a whole: how far they have come, and what is wrong with them.
#pragma once

#include <deque>
#include <map>

#include "api/actor.hpp"
#include "api/lane.hpp"
#include "api/socket_plan.hpp"
#include "run/explain.hpp"

namespace cm {

struct detail::PlaceOf {
  static const Place& recipient(const Recipient& given) { return given.place_; }
  static Recipient sender(const QueueAddress& address, std::size_t lane);
  static QueueAddress queue(const Place& place);
};

class LaneSet {
 public:
  enum class Phase { Closed, Opening, Open, Failed };

  LaneSet(Actor& owner, Lane::Observer& observer) : owner_(owner), observer_(observer) {}

  Phase phase() const { return phase_; }
  const SocketPlan& plan() const { return plan_; }

  /// Drops what it had, and is opening.
  void begin(SocketPlan plan);
  // Each starts the nodes, or throws.
  void join();
  void connect(const Address& peer);
  void accept(std::shared_ptr<SharedProvider> provider, std::unique_ptr<Backend> request);
  /// Moves on to `Open` or `Failed`, if the nodes have.
  void review();
  /// The nodes stay until `release`, since a program may still hold their buffers.
  void give_up(const Finding& failure, const PathFacts& facts = {});
  void release();
  void close();

  /// Why nothing can be sent or received, now or by waiting.
  std::error_code refusal() const;
  const Findings& failure() const { return failure_; }
  void warn(Finding warning);
  /// Those that were not taken before.
  Findings take_warnings() { return std::exchange(warnings_, {}); }

  // Once it is open:
  OpenResult describe();
  /// Expires when the lanes, and so their buffers, go.
  std::weak_ptr<const void> buffers() const { return buffers_; }
  std::uint32_t mtu() const { return mtu_; }
  std::size_t size() const { return lanes_.size(); }
  /// The first sends to the groups, or to the peer.
  Lane& operator[](std::size_t position) { return lanes_[position]; }
  std::optional<std::size_t> position_of(const Gid& group) const;

 private:
  void add_lane(NodeConfig config);
  void become_open();

  Actor& owner_;
  Lane::Observer& observer_;
  Phase phase_ = Phase::Closed;
  SocketPlan plan_;
  std::optional<GroupMtu> group_mtu_;
  std::shared_ptr<SharedProvider> provider_;
  std::deque<Lane> lanes_;
  std::shared_ptr<const void> buffers_;
  std::uint32_t mtu_ = 0;
  std::map<Gid, std::size_t> groups_;
  Findings failure_;
  Findings warnings_;
  Findings told_;
};

}  // namespace cm
