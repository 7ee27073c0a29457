// Linux's rp_filter, which drops IPv4 packets that arrive off the way back to their source.
#pragma once

#include "core/address.hpp"
#include "core/failure.hpp"

namespace cm {

struct ReversePathDrop {
  std::string netdev;
  Address source;
  unsigned mode = 1;     ///< 1 is strict. 2 is loose, and drops only where there is no route back at all.
  std::string way_back;  ///< The interface of the route to `source`; empty if there is none.
};

/// 0, 1 or 2: the larger of the interface's setting and that for all, as the kernel takes it.
unsigned reverse_path_mode(const std::string& netdev);

/// Nothing if packets from `source` pass on `netdev`. `local` is the address that unicast is sent to, which
/// rules by source see; leave it out for multicast, which they do not help. Sends no packet.
std::optional<ReversePathDrop> find_reverse_path_drop(const std::string& netdev, const Address& source,
                                                      const std::optional<Address>& local = std::nullopt);

/// The error `reverse_path_filter`, with the facts as evidence and the command that mends it.
Draft reverse_path_finding(const ReversePathDrop& drop);

/// A clause with the command that takes `netdev` one step down from `mode`.
std::string loosen_reverse_path(const std::string& netdev, unsigned mode);

/// How many packets the filter has dropped, on all interfaces of this network namespace.
std::optional<std::uint64_t> count_reverse_path_drops();

}  // namespace cm
