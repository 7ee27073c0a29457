// The mesh's datagrams, in the terms of the tools' header.
#pragma once

#include <algorithm>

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

/// Which of a sender's QPs sends each probe of a pass. Both ends work it out, so it is part of the wire.
struct FlowOrder {
  /// The salt spreads short passes over all QPs. `to` is 0 for a group.
  static FlowOrder between(std::uint32_t from, std::uint32_t to, std::uint32_t pass, std::uint32_t flows,
                           std::uint32_t run = 2) {
    return {std::max(flows, 1U), from + to + pass, run};
  }

  /// A run shares one QP, so that reordering shows. The order turns with each lap, so that loss of every nth
  /// packet does not look like one bad QP.
  std::uint32_t flow_of(std::uint64_t sequence) const {
    return static_cast<std::uint32_t>((sequence / run + sequence / run / flows + salt) % flows);
  }

  std::uint32_t flows = 1;
  std::uint32_t salt = 0;
  std::uint32_t run = 2;
};

}  // namespace cm
