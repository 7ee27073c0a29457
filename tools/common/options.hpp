// Options that several tools have, so that each means the same everywhere.
#pragma once

#include "common/command_line.hpp"
#include "run/test.hpp"

namespace tools {

/// What `parse` returns. If the library refuses, that is a `UsageError`.
auto as_usage(const auto& parse) {
  try {
    return parse();
  } catch (const cm::Failure& failure) {
    throw UsageError(failure.what());
  }
}

/// Reads cma, scm or ip, or an alias.
Reader provider(std::string& name);
/// Reads a pkey, with or without its membership bit.
Reader partition_value(std::optional<cm::Pkey>& partition);

/// -Y and --partition.
std::vector<Option> pkey_options(cm::PkeyChoice& choice);
/// --wait and --timeout.
std::vector<Option> deadline_options(cm::TrafficPlan& traffic);
/// What mckey and udaddy have beyond their stock flags.
std::vector<Option> datagram_options(cm::TestOptions& options);
/// --inline, --poll and --pin.
std::vector<Option> tuning_options(cm::TestOptions& options);

/// Settles what depends on several of `datagram_options`. `size` is the value of -S.
void finish_datagram_options(cm::TestOptions& options, std::optional<std::uint32_t> size);

}  // namespace tools
