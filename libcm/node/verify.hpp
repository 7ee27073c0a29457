// The checks of the Verifying and CheckingPeer states. No I/O. Each throws the finding that ends the node.
#pragma once

#include "core/failure.hpp"
#include "node/config.hpp"

namespace cm {

/// The port can do what the role needs, is up, and has the wanted pkey. A listener asks this before it waits.
void verify_port(const NodeConfig& config, const Port& port);

/// `verify_port`, that the path uses the wanted partition, and that a datagram fits every MTU on it.
void verify_path(const NodeConfig& config, const PathFacts& facts);

/// Compares size, count, MTU and pkey with a peer of ours, or the size with a group's MTU. Returns warnings.
Findings check_peer(const NodeConfig& config, const PathFacts& facts);

/// For an RC connection on InfiniBand whose packets would be larger than its path carries.
Finding path_too_narrow(std::uint32_t used_mtu, std::uint32_t path_mtu, const PathFacts& facts);

/// Why a server refused this node, from the hello that came with the refusal if it is one of ours.
Finding explain_rejection(const NodeConfig& config, const PathFacts& facts);

/// ibv_rc_pingpong's MTU, which nearly every path carries.
inline constexpr std::uint32_t stock_rc_mtu = 1024;

/// The RC path MTU that both ends arrive at. Only two of ours can agree to fit `path`.
std::uint32_t agreed_mtu(const Plan& plan, const Port& port, const std::optional<Hello>& peer,
                         const std::optional<SubnetPath>& path = std::nullopt);

/// The advice for a peer that has an address, and from which nothing comes.
std::string check_both_ways(std::optional<Transport> transport);

}  // namespace cm
