// Findings and flows for people. Whatever came from a user or a peer goes through `printable`.
#pragma once

#include "core/result.hpp"

namespace cm {

/// "error" or "warning".
std::string_view name_of(Severity severity);
/// "proven" or "likely".
std::string_view name_of(Confidence confidence);

/// About three digits and no exponent: "1.25", "41.5", "9100".
std::string figure(double value);

inline constexpr std::size_t most_named_suspects = 8;

/// "loss on a and b (likely)". Not yet escaped.
std::string finding_title(const Finding& finding);
/// Not yet escaped.
std::string evidence_text(const Evidence& fact);

/// Each as "<prefix>error: <title>: <message>", then its evidence and its fix on indented lines.
std::string findings_text(std::span<const Finding> findings, std::string_view prefix = "");

/// "from a to b", with the class and the size where the flow has them.
std::string flow_name(const Flow& flow);

/// "from a to b: received 10, lost 0, ...", with only what was measured, and no line end.
std::string flow_line(const Flow& flow);

/// An indented line for each outage, or nothing.
std::string outage_lines(const Flow& flow);

/// Aligned, a row for each flow, without the columns that no flow has. Empty when there is no flow.
std::string flow_table(std::span<const Flow> flows);

}  // namespace cm
