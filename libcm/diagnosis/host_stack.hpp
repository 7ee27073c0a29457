// The items from the kernel's modules to locked memory. Used by diagnose_host.
#pragma once

#include "diagnosis/host.hpp"

namespace cm {

/// `netdevs` are the interfaces that the traffic would pass, if known. Returns true if the ports that
/// matter could be read, so that the items above can be judged.
bool check_rdma_stack(const HostQuestion& question, const HostEvidence& evidence,
                      std::span<const std::string> netdevs, HostCheck& check);

}  // namespace cm
