#include "core/pkey.hpp"

#include <fmt/format.h>

#include "core/failure.hpp"

namespace cm {

std::string Pkey::text() const {
  return fmt::format("{:#06x}", value);
}

std::optional<Pkey> read_as_hexadecimal(Pkey decimal) {
  if (decimal.value < 10 || decimal.value > 9999) return std::nullopt;
  const Pkey meant{static_cast<std::uint16_t>(std::stoul(std::to_string(decimal.value), nullptr, 16))};
  return meant.is_valid() ? std::optional(meant) : std::nullopt;
}

std::optional<std::uint16_t> find_partition(std::span<const Pkey> table, Pkey wanted) {
  std::optional<std::uint16_t> found;
  for (std::size_t slot = 0; slot < table.size(); ++slot) {
    if (!table[slot].is_valid() || table[slot].partition() != wanted.partition()) continue;
    if (table[slot].is_full_member()) return slot;
    if (!found) found = slot;
  }
  return found;
}

std::string describe_pkeys(std::span<const Pkey> table) {
  std::string text;
  for (std::size_t slot = 0; slot < table.size(); ++slot) {
    if (!table[slot].is_valid()) continue;
    text += fmt::format("{}[{}] {} {}", text.empty() ? "" : ", ", slot, table[slot].text(),
                        table[slot].is_full_member() ? "full" : "limited");
  }
  return text.empty() ? "empty" : text;
}

std::uint16_t choose_pkey(std::span<const Pkey> table, const PkeyChoice& choice,
                          const std::string& port_name) {
  const auto missing = [&](const std::string& problem) -> Finding {
    return error(cause::pkey_missing,
                 fmt::format("{}; its pkey table is: {}.", problem, describe_pkeys(table)),
                 "Choose one of those, or add the port to the partition in the subnet manager's "
                 "partitions.conf. RoCE has only 0xffff.")
        .with("pkey_table", describe_pkeys(table))
        .with("pkey_table_length", table.size());
  };
  if (choice.partition) {
    if (const auto slot = find_partition(table, *choice.partition)) return *slot;
    Finding finding = missing(fmt::format("{} is not in partition {}", port_name, choice.partition->text()));
    if (const auto meant = read_as_hexadecimal(*choice.partition);
        meant && (meant->is_full_member() || find_partition(table, *meant))) {
      finding.fix = fmt::format("{} is {} in decimal: was {} meant? {}", choice.partition->text(),
                                choice.partition->value, meant->text(), finding.fix);
    }
    fail(std::move(finding));
  }
  const std::uint16_t slot = choice.index.value_or(0);
  if (slot >= table.size()) {
    fail(missing(fmt::format("Pkey index {} is past the {} slot{} of {}", slot, table.size(),
                             table.size() == 1 ? "" : "s", port_name)));
  }
  if (!table[slot].is_valid()) fail(missing(fmt::format("Pkey index {} of {} is empty", slot, port_name)));
  return slot;
}

}  // namespace cm
