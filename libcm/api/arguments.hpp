// Between the public API's plain values and the library's own. What is out of range throws `bad_argument`.
#pragma once

#include <system_error>

#include "core/address.hpp"
#include "core/exhaustion.hpp"
#include "core/pkey.hpp"
#include "core/time.hpp"

namespace cm {

void require_option(bool holds, std::string_view option, std::string_view wanted);

void require_range(double given, double least, double most, std::string_view option);

Duration checked_duration(std::chrono::milliseconds given, std::chrono::milliseconds least,
                          std::string_view option);

PkeyChoice checked_partition(std::optional<std::uint16_t> partition, std::optional<std::uint16_t> index = {});

/// Nothing for an empty text.
std::optional<Address> checked_address(const std::string& given, std::string_view option);

/// An option that is not set passes.
template <class Number>
void require_range(const std::optional<Number>& given, double least, double most, std::string_view option) {
  if (given) require_range(static_cast<double>(*given), least, most, option);
}

/// The errno that goes with the first error, or EIO if there is none.
std::error_code error_code_of(const Findings& findings);

}  // namespace cm
