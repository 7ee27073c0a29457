// What info, doctor and subnet share: options that choose a port, and the way that they end.
#pragma once

#include "common/options.hpp"
#include "core/result.hpp"
#include "fabcheck/subcommand.hpp"

namespace tools {

/// Reads DEVICE or DEVICE:PORT.
Reader device_and_port(std::string& device, std::optional<std::uint8_t>& port);

/// The result of a check of this host alone, which is the suspect of each finding.
cm::RunResult local_result(cm::Findings findings);

int exit_status_of(const cm::RunResult& run);

/// The findings, then a line with the result.
void print_outcome(Console& console, const cm::RunResult& run);

}  // namespace tools
