// A host check for people and for scripts.
#pragma once

#include "core/result.hpp"
#include "diagnosis/host.hpp"

namespace cm {

/// A line for each item of the chain.
std::string links_text(const HostCheck& check);

/// The document of `run`, with `checks`.
std::string doctor_json(const HostCheck& check, const RunResult& run);

}  // namespace cm
