// Results as JSON, and back. The readers trust nothing: what does not fit throws `Failure(bad_argument)`.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "core/result.hpp"

namespace cm {

struct Changes;

using Json = nlohmann::ordered_json;

/// Fields may be added under the same number. None is removed or retyped.
inline constexpr unsigned json_schema = 1;

/// What was not measured is left out. A run always has `endpoints`, `flows` and `findings`.
Json json_of(const RunResult& run);

Json json_of(const Finding& finding);
Json json_of(const Endpoint& endpoint);
Json json_of(const Flow& flow);

/// A line for each field, and for each object of a list. Invalid UTF-8 becomes U+FFFD.
std::string to_json_text(const Json& document);
std::string to_json_text(const RunResult& run);
/// With no white space and no line end.
std::string to_json_line(const Json& value);

/// Bounds nesting, the fields of an object and the number of values, and so stack, time and memory.
Json parse_json(std::string_view text);

/// Unknown fields are ignored, and null counts as absent.
RunResult run_from_json(const Json& value);
Finding finding_from_json(const Json& value);
Endpoint endpoint_from_json(const Json& value);
Flow flow_from_json(const Json& value);

}  // namespace cm
