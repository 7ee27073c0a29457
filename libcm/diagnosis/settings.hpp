// What a mesh can tell without traffic: where the hosts' settings disagree, and what they say of themselves.
#pragma once

#include "diagnosis/survey.hpp"

namespace cm {

/// One finding for hosts that say the same, and for many that have the same cause.
Findings merge_host_findings(const Survey& survey);

/// The largest datagram that both ports allow; 0 if one is not known.
std::uint32_t mtu_between(const Survey& survey, std::uint32_t from, std::uint32_t to);

Findings compare_mtus(const Survey& survey);

/// Adds to `barred` the pairs that their pkeys do not allow to talk.
Findings compare_pkeys(const Survey& survey, PairSet& barred);

/// The endpoints of each IP subnet. None on InfiniBand, whose paths and multicast do not depend on them.
std::vector<IndexSet> subnets_of(const Survey& survey);

bool is_on_infiniband(const Endpoint& endpoint);
IndexSet infiniband_ports_of(const Survey& survey);

/// The hosts of `endpoints`, each once, and the endpoints' own names.
std::vector<std::string> hosts_of(const Survey& survey, std::span<const std::uint32_t> endpoints);
std::vector<std::string> names_of(const Survey& survey, std::span<const std::uint32_t> endpoints);
Culprits culprits_of(const Survey& survey, std::span<const std::uint32_t> endpoints);

}  // namespace cm
