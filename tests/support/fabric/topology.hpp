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

  /// With pods, `spines` is for each pod, and each of those has so many cores above it.
  std::uint32_t leaves_a_pod = 0;
  std::uint32_t cores_a_spine = 2;
  bool answers_from_loopback = false;
  double silent_share = 0;  ///< Of the answers to traces.
  bool has_silent_spines = false;
  bool sprays = false;

  std::uint32_t hosts() const { return leaves * hosts_a_leaf; }
  std::uint32_t leaf_of(std::uint32_t host) const { return host / hosts_a_leaf; }
};

/// A link between two switches, in one direction.
struct Crossing {
  std::uint32_t from = 0;
  std::uint32_t to = 0;

  auto operator<=>(const Crossing&) const = default;
};

struct Fault {
  enum class Place { Port, Leaf, Spine, LagMember, Link };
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
  Crossing link;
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

  /// The switches on its way. The leaves have the first numbers, then come the spines, and then the cores.
  std::vector<std::uint32_t> path_of(const Stream& stream) const;
  /// What the switch at `place` of `path` answers a trace from.
  std::string address_at(const std::vector<std::uint32_t>& path, std::size_t place) const;
  static std::uint32_t switch_with(const std::string& address);

 private:
  std::uint64_t hash_of(const Stream& stream) const;
  bool crosses(const Stream& stream, const Fault& fault) const;

  Shape shape_;
  std::uint64_t seed_;
  std::vector<Fault> faults_;
};

}  // namespace cm::simulated
