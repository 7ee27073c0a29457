// What a subnet manager said, for people and for scripts.
#pragma once

#include "core/result.hpp"
#include "run/subnet.hpp"

namespace cm {

std::string subnet_text(const SubnetEvidence& evidence);

/// The document of `run`, with `port`, `manager`, `groups`, `group` and `path` as far as they were learnt.
std::string subnet_json(const SubnetCheck& check, const RunResult& run);

}  // namespace cm
