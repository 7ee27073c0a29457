// How diagnose_host words what it finds about ports and interfaces.
#pragma once

#include "inspect/host.hpp"

namespace cm {

/// "198.18.0.2 on eth0".
std::string describe(const LocalAddress& local);
/// "eth0", or "eth0.100 (vlan on eth0)".
std::string describe(const Netdev& netdev);
/// "198.18.0.2 on eth0 (rxe0 port 1)" for each address of `ports`.
std::vector<std::string> describe_addresses(std::span<const Port* const> ports, const HostEvidence& evidence);

/// `no_rdma_on_interface`, with the addresses that do have an RDMA port as its fix.
Finding no_rdma(const std::string& message, const HostEvidence& evidence);

/// Why `name` cannot send, blaming the lowest interface that is the cause; nothing if it can.
std::optional<Finding> netdev_fault(const std::string& name, const HostEvidence& evidence);

/// `rail_missing` if fewer ports work than the question expects.
std::optional<Finding> lack_of_rails(const HostQuestion& question, const HostEvidence& evidence);

/// `ttl_too_low`, for a route on which `router` drops what this host sends.
Finding hop_limit_too_low(const std::string& peer, const std::string& router, std::uint32_t hop_limit);

/// `link_errors` for a link that has gone down more often than setting it up explains, and once a day or
/// more.
std::optional<Finding> flapping(const std::string& link, std::uint64_t times_down, Duration uptime);

/// Why a port is not active.
Finding port_fault(const Port& port, const HostEvidence& evidence);

/// Two interfaces that traffic may confuse. The fix covers rp_filter, where that is strict on either.
Finding overlap_warning(std::string message, const std::string& one, const std::string& other,
                        const HostEvidence& evidence);

/// If the kernel drops what the peer sends to `local`.
std::optional<Finding> reverse_path_fault(const HostQuestion& question, const HostEvidence& evidence,
                                          const LocalAddress* local);

}  // namespace cm
