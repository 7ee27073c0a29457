#include "device/gid_choice.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/failure.hpp"

namespace cm {
namespace {

const char* kind_of(const Gid& gid) {
  return gid.is_ipv4() ? "IPv4" : gid.is_link_local() ? "link-local IPv6" : "IPv6";
}

// Routable before link-local, and RoCE v2 before v1, as the connection manager would choose.
int merit(const GidEntry& entry) {
  return (entry.type == GidType::RoceV2 ? 4 : 0) + (entry.gid.is_ipv4()         ? 2
                                                    : entry.gid.is_link_local() ? 0
                                                                                : 1);
}

[[noreturn]] void refuse(const Port& port, const std::string& problem, const std::string& fix) {
  fail(error(cause::bad_gid,
             fmt::format("{}; the GIDs of {} are: {}.", problem, port.name(), port.describe_gids()), fix));
}

}  // namespace

GidEntry choose_gid(const Port& port, std::optional<std::uint32_t> index, std::span<const Address> sources) {
  if (index) {
    for (const auto* table : {&port.gids, &port.foreign_gids}) {
      if (const auto entry = std::ranges::find(*table, *index, &GidEntry::index); entry != table->end())
        return *entry;
    }
    refuse(port, fmt::format("GID index {} is empty", *index), "Leave out -g, or give one of those.");
  }
  if (port.gids.empty() && !port.foreign_gids.empty()) {
    fail(error(cause::no_rdma_on_interface,
               fmt::format("Every GID of {} belongs to another network namespace.", port.name()),
               "Give this container an interface on that port, or the host's network. To send from another's "
               "GID all the same, name it with -g."));
  }
  if (port.gids.empty())
    refuse(port, "There is no GID to send from", "Give the port's netdev an IP address.");
  if (port.transport == Transport::InfiniBand) return port.gids.front();
  for (const Address& source : sources) {
    if (const GidEntry* entry = port.find_gid(source.gid())) return *entry;
  }
  return *std::max_element(port.gids.begin(), port.gids.end(),
                           [](const GidEntry& a, const GidEntry& b) { return merit(a) < merit(b); });
}

void check_gid_reaches(const Port& port, const GidEntry& own, const Gid& peer) {
  if (port.transport != Transport::Roce) {
    if (!port.needs_global_header || !peer.is_zero()) return;
    fail(error(cause::bad_gid, fmt::format("The peer sent no GID, which {} needs.", port.name()),
               "Give the peer -g 0, or make this end the client."));
  }
  if (peer.is_zero()) {
    fail(error(cause::bad_gid, "The peer sent no GID, which RoCE needs.",
               "Give the stock ibv_rc_pingpong a -g; `fabcheck info` on its host lists the indexes."));
  }
  // RoCE v1 carries any GID in a GRH; v2 needs one IP version at both ends.
  if (own.type != GidType::RoceV2 || own.gid.is_ipv4() == peer.is_ipv4()) return;
  refuse(port,
         fmt::format("GID index {} is {} ({}), but the peer's is {} ({})", own.index, kind_of(own.gid),
                     own.gid.text(), kind_of(peer), peer.text()),
         "Leave out -g, or give both ends GIDs of one kind.");
}

}  // namespace cm
