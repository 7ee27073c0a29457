#include "provider/source_join.hpp"

#include <fmt/format.h>

#include "provider/status.hpp"
#include "provider/udp_socket.hpp"

namespace cm {

void require_source_joins(const PathFacts& facts) {
  const Port& port = *facts.port;
  const bool roce = port.transport == Transport::Roce;
  if (roce && facts.source && facts.gid && facts.gid->type == GidType::RoceV2) return;
  fail(error(cause::unsupported,
             fmt::format("{} ({}) cannot join for one source: only IP multicast has such joins.", port.name(),
                         roce ? "RoCE v1" : name_of(port.transport)),
             "Leave out --source and the sources of the group list, or use RoCE v2 or `--provider ip`."));
}

SourceJoin::SourceJoin(ibv_qp* qp, const ibv_ah_attr& group, std::span<const Address> sources,
                       const Address& local)
    : qp_(qp), gid_(group.grh.dgid), lid_(group.dlid) {
  const std::optional<InterfaceAddress> interface = find_interface(local);
  if (!interface) fail(not_a_local_address(local));
  const Address address = Address::from_gid(Gid::from_bytes(gid_.raw));
  for (const Address& source : sources) {
    join_udp_group(sockets_.emplace_back(open_idle_socket(address)).get(),
                   {.group = address, .source = source}, interface_index(interface->netdev));
  }
  check_call(ibv_attach_mcast(qp_, &gid_, lid_), "ibv_attach_mcast");
}

}  // namespace cm
