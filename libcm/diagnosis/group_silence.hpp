// Why a group is silent, as far as the receiver's own host can tell; and whom a sender does not reach.
#pragma once

#include "core/group_list.hpp"
#include "inspect/group_tap.hpp"
#include "inspect/host.hpp"
#include "inspect/reverse_path.hpp"

namespace cm {

struct SilenceEvidence {
  std::string netdev;  ///< That joined.
  bool is_udp = true;  ///< Over RDMA, only a soft device's packets pass through the kernel.
  std::vector<LocalAddress> addresses;
  std::optional<std::set<TappedPacket>> sightings;  ///< Nothing if this process may not look.
  std::vector<ReversePathDrop> filtered;            ///< Of the sources that were named or sighted.
  unsigned rp_filter = 0;
  std::uint64_t filter_drops = 0;  ///< During the run, on any interface.
  std::optional<Address> router;   ///< On the link of `netdev`.
};

struct SilenceCauses {
  Findings findings;         ///< One for each cause.
  bool explain_all = false;  ///< Its errors account for every silent group.
  std::string advice;        ///< Sentences for the groups that they do not account for.
};

/// Each of `silent` has its UDP port; over RoCE, 4791.
SilenceCauses explain_silence(std::span<const ListedGroup> silent, const SilenceEvidence& evidence);

/// For each receiver that answered on some of `groups` and not on others, which those are.
Findings find_partial_receivers(std::span<const Address> groups,
                                const std::map<std::string, std::set<Gid>>& answered);

/// For a sender whose `--hop-limit` may keep it from receivers beyond `router`. An error only if some are
/// missing, and the limit lets no router pass.
Finding hop_limit_stops_multicast(std::uint8_t hop_limit, const Address& router, bool misses_receivers);

}  // namespace cm
