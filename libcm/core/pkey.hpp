// Partition keys and the rules between them.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

namespace cm {

struct Pkey {
  std::uint16_t value = 0xffff;

  constexpr std::uint16_t partition() const { return value & 0x7fff; }
  constexpr bool is_full_member() const { return (value & 0x8000) != 0; }
  /// Partition 0 marks an empty slot.
  constexpr bool is_valid() const { return partition() != 0; }
  constexpr Pkey as_full_member() const { return {static_cast<std::uint16_t>(value | 0x8000)}; }
  /// Two ports talk when they share a partition and at least one is a full member.
  constexpr bool reaches(Pkey peer) const {
    return partition() == peer.partition() && (is_full_member() || peer.is_full_member());
  }
  /// As "0x8001".
  std::string text() const;
  bool operator==(const Pkey&) const = default;
};

/// What the user asked for: a slot, a partition, or (neither) the default.
struct PkeyChoice {
  std::optional<std::uint16_t> index;
  std::optional<Pkey> partition;

  bool is_default() const { return !index && !partition; }
};

inline constexpr unsigned largest_pkey_index = 127;

/// 0x8001 for 8001: what a user who left out the 0x meant. Nothing if that is the same pkey, or none.
std::optional<Pkey> read_as_hexadecimal(Pkey decimal);

/// The slot that holds `wanted`'s partition, a full member's before a limited one's.
std::optional<std::uint16_t> find_partition(std::span<const Pkey> table, Pkey wanted);

/// The filled slots, as "[0] 0xffff full, [1] 0x0001 limited".
std::string describe_pkeys(std::span<const Pkey> table);

/// The slot for `choice`. Throws `pkey_missing`, with the table, when the port lacks it.
std::uint16_t choose_pkey(std::span<const Pkey> table, const PkeyChoice& choice,
                          const std::string& port_name);

}  // namespace cm
