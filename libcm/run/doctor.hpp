// Is this host ready for RDMA traffic, and to reach a peer?
#pragma once

#include "diagnosis/host.hpp"

namespace cm {

/// A broken host gives findings, not an exception. Sends no packet unless the peer is a unicast address, and
/// asks an InfiniBand subnet manager only about a doubt that the host cannot settle.
/// `known` spares it reading every device again, for one of several ports.
HostCheck examine_host(const HostQuestion& question, const HostEvidence* known = nullptr);

/// Set if `own` is on an IPoIB interface whose port is a limited member of its partition. Never throws.
std::optional<LimitedMember> find_limited_membership(const Address& own);

}  // namespace cm
