// Follows a member's own flows, hop by hop, with plain UDP on the same ports. That needs no privilege.
#pragma once

#include "mesh/member/host_load.hpp"

namespace cm {

/// Nothing for a request that makes no sense. `load` is null unless floods may be traced.
std::optional<control::Message> trace_flows(EventLoop& loop, MemberRails& rails, HostLoad* load,
                                            const control::TraceFlows& request);

/// What the resolver has not told within a moment stays empty.
control::HopNames name_hops(EventLoop& loop, const control::HopNames& addresses);

}  // namespace cm
