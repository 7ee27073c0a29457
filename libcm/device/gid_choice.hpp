// Which GID of a port to send from.
#pragma once

#include "core/port.hpp"

namespace cm {

/// `index` if the user gave one, after checking it. Else on RoCE the entry for the first of `sources` that
/// the port has, or its best entry; on InfiniBand the first. Throws `bad_gid`, with the table.
GidEntry choose_gid(const Port& port, std::optional<std::uint32_t> index, std::span<const Address> sources);

/// Throws `bad_gid` if packets from `own` cannot reach `peer` on RoCE.
void check_gid_reaches(const Port& port, const GidEntry& own, const Gid& peer);

}  // namespace cm
