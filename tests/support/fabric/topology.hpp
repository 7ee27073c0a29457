// A leaf-spine fabric that does not exist: which way a flow takes, and what the faults on that way drop.
#pragma once

#include "core/time.hpp"
#include "diagnosis/survey.hpp"

namespace cm::simulated {

/// Each rail has leaves and spines of its own.
struct Shape {
  std::uint32_t leaves = 1;
  std::uint32_t hosts_a_leaf = 4;
  std::uint32_t spines = 2;
  std::uint32_t lag_members = 1;  ///< Cables between one leaf and one spine.
  std::uint32_t rails = 1;
  bool labelled = true;  ///< The host list has leaf= labels.
  bool routed = false;   ///< Each leaf is a subnet, and multicast does not leave it.

  std::uint32_t hosts() const { return leaves * hosts_a_leaf; }
  std::uint32_t leaf_of(std::uint32_t host) const { return host / hosts_a_leaf; }
};

struct Fault {
  enum class Place { Port, Leaf, Spine, LagMember };
  enum class Direction { Both, ToHosts, FromHosts };  ///< On a port or a LAG member.

  Place place = Place::Port;
  std::uint32_t host = 0;
  std::uint32_t leaf = 0;
  std::uint32_t spine = 0;
  std::uint32_t member = 0;
  std::uint32_t rail = 0;
  Direction direction = Direction::Both;
  double loss = 1;  ///< A share of the packets that the rest selects.
  std::optional<Carrier> carrier;
  std::optional<std::uint8_t> tos;
  std::uint32_t longer_than = 0;
  Duration from{};  ///< Since the run began.
  Duration until = Duration::max();
};

/// Packets that switches hash alike.
struct Stream {
  std::uint32_t from_host = 0;
  std::uint32_t to_host = 0;
  std::uint32_t rail = 0;
  std::uint32_t flow = 0;
  Trial trial;
  std::uint32_t size = 0;
};

class Topology {
 public:
  Topology(const Shape& shape, std::uint64_t seed) : shape_(shape), seed_(seed) {}

  const Shape& shape() const { return shape_; }
  void plant(const Fault& fault) { faults_.push_back(fault); }
  /// The chance that a packet of `stream` which is sent at `time` is dropped.
  double loss_of(const Stream& stream, Duration time) const;

 private:
  bool crosses(const Stream& stream, const Fault& fault) const;

  Shape shape_;
  std::uint64_t seed_;
  std::vector<Fault> faults_;
};

}  // namespace cm::simulated
