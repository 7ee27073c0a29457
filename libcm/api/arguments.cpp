#include "api/arguments.hpp"

#include <fmt/format.h>

namespace cm {

void require_option(bool holds, std::string_view option, std::string_view wanted) {
  if (holds) return;
  fail(error(cause::bad_argument, fmt::format("The option `{}` is not {}.", option, wanted), "Correct it."));
}

void require_range(double given, double least, double most, std::string_view option) {
  require_option(given >= least && given <= most, option, fmt::format("from {} to {}", least, most));
}

Duration checked_duration(std::chrono::milliseconds given, std::chrono::milliseconds least,
                          std::string_view option) {
  require_option(given >= least && given <= std::chrono::days(40), option,
                 fmt::format("from {} ms to 40 days", least.count()));
  return given;
}

PkeyChoice checked_partition(std::optional<std::uint16_t> partition, std::optional<std::uint16_t> index) {
  require_range(index, 0, largest_pkey_index, "pkey_index");
  if (!partition) return {.index = index};
  require_option(!index, "pkey_index", "allowed beside `partition`, which makes the same choice");
  require_option(Pkey{*partition}.is_valid(), "partition", "a pkey such as 0x8001");
  return {.partition = Pkey{*partition}};
}

std::optional<Address> checked_address(const std::string& given, std::string_view option) {
  const std::optional<Address> address = Address::parse(given);
  require_option(address || given.empty(), option, "a numeric address");
  return address;
}

std::error_code error_code_of(const Findings& findings) {
  const Finding* failure = first_error(findings);
  return {failure != nullptr ? -return_status(*failure) : EIO, std::generic_category()};
}

}  // namespace cm
