// The mesh's datagrams, in the terms of the tools' header.
#pragma once

#include "traffic/payload.hpp"

namespace cm {

inline constexpr std::uint32_t probe_size = 64;

/// What a probe's and an echo's `extent` holds.
struct ProbeMark {
  std::uint32_t pass = 0;
  std::uint32_t sender = 0;  ///< A position in the roster.

  static ProbeMark from_extent(std::uint64_t extent) {
    return {static_cast<std::uint32_t>(extent >> 32), static_cast<std::uint32_t>(extent)};
  }
  std::uint64_t extent() const { return std::uint64_t{pass} << 32 | sender; }
};

/// What an echo's `sequence` holds.
struct EchoNote {
  std::uint32_t size = 0;  ///< Of the probe; 16 bits.
  Duration held{};

  static EchoNote from_sequence(std::uint64_t sequence) {
    return {static_cast<std::uint32_t>(sequence & 0xffff), Duration(sequence >> 16)};
  }
  std::uint64_t sequence() const {
    return (static_cast<std::uint64_t>(held.count()) << 16 | size) & largest_sequence;
  }
};

/// The QP that sends a probe. Two in a row share one, so that reordering shows. The order turns with each
/// lap, so that loss of every nth packet does not look like one bad QP; `salt` spreads short passes over all
/// QPs.
constexpr std::uint32_t flow_of(std::uint64_t sequence, std::uint32_t salt, std::uint32_t flows) {
  return static_cast<std::uint32_t>((sequence / 2 + sequence / 2 / flows + salt) % flows);
}

}  // namespace cm
