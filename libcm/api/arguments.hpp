// Between the public API's plain values and the library's own. What is out of range throws `bad_argument`.
#pragma once

#include <system_error>

#include "core/exhaustion.hpp"
#include "core/pkey.hpp"
#include "core/time.hpp"

namespace cm {

void require_option(bool holds, std::string_view option, std::string_view wanted);

Duration checked_duration(std::chrono::milliseconds given, std::chrono::milliseconds least,
                          std::string_view option);

PkeyChoice checked_partition(std::optional<std::uint16_t> given);

/// The errno that goes with the first error, or EIO if there is none.
std::error_code error_code_of(const Findings& findings);

}  // namespace cm
