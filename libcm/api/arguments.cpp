#include "api/arguments.hpp"

#include <fmt/format.h>

namespace cm {

void require_option(bool holds, std::string_view option, std::string_view wanted) {
  if (holds) return;
  fail(error(cause::bad_argument, fmt::format("The option `{}` is not {}.", option, wanted), "Correct it."));
}

Duration checked_duration(std::chrono::milliseconds given, std::chrono::milliseconds least,
                          std::string_view option) {
  require_option(given >= least && given <= std::chrono::days(40), option,
                 fmt::format("from {} ms to 40 days", least.count()));
  return given;
}

PkeyChoice checked_partition(std::optional<std::uint16_t> given) {
  if (!given) return {};
  require_option(Pkey{*given}.is_valid(), "partition", "a pkey such as 0x8001");
  return {.partition = Pkey{*given}};
}

std::error_code error_code_of(const Findings& findings) {
  const Finding* failure = first_error(findings);
  return {failure != nullptr ? -return_status(*failure) : EIO, std::generic_category()};
}

}  // namespace cm
