// The one table of causes: how each ends a run, and what to do about it. docs/causes.md is tested against it.
#pragma once

#include <cerrno>

#include "core/port.hpp"
#include "core/result.hpp"

namespace cm {

struct Cause {
  std::string_view name;
  int error_number = EIO;           ///< mckey and udaddy end with its negative.
  Verdict verdict = Verdict::Fail;  ///< Of a run whose first error has this cause.
  std::string_view advice;
  // Each replaces `advice` on its transport, unless it is empty.
  std::string_view on_infiniband;
  std::string_view on_roce;
  std::string_view on_iwarp;
  std::string_view on_ip;
};

std::span<const Cause> all_causes();

/// A cause from a later release gets the defaults, with no name and no advice.
const Cause& cause_named(std::string_view name);

/// The fix for a finding that knows nothing more exact.
std::string advice_for(std::string_view cause, std::optional<Transport> transport = {});

}  // namespace cm
