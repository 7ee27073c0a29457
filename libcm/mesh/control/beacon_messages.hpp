// The requests and answers that find out where silent ports are cabled, under the rules of messages.hpp.
#pragma once

#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

namespace cm::control {

inline constexpr std::uint32_t no_endpoint = UINT32_MAX;
/// The silent peers that one port sends beacons of their own to.
inline constexpr std::size_t most_beacon_peers = 2;
inline constexpr std::size_t most_beacons_heard = 1024;

/// Is answered with `Done`, as `SendBeacons` is.
struct ListenForBeacons {
  auto fields() { return std::tie(); }
};

struct BeaconOrder {
  bool to_all = false;  ///< To every host on the port's wire.
  std::vector<std::uint32_t> peers;
  auto fields() { return std::tie(to_all, peers); }
};
struct SendBeacons {
  std::vector<BeaconOrder> orders;
  auto fields() { return std::tie(orders); }
};

struct CollectBeacons {
  auto fields() { return std::tie(); }
};
struct Beacon {
  std::uint32_t sender = 0;
  std::uint32_t addressee = no_endpoint;
  std::string netdev;  ///< That it came in by.
  auto fields() { return std::tie(sender, addressee, netdev); }
  auto operator<=>(const Beacon&) const = default;
};
struct CrossedGateway {
  std::uint32_t rail = 0;   ///< On this one's wire,
  std::uint32_t other = 0;  ///< that one's gateway answers.
  auto fields() { return std::tie(rail, other); }
};
struct Beacons {
  std::vector<Beacon> heard;
  std::vector<CrossedGateway> gateways;
  auto fields() { return std::tie(heard, gateways); }
};

}  // namespace cm::control
