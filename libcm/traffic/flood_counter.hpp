// Takes the floods that come to one queue, checks them, and measures their rates.
#pragma once

#include <array>

#include "traffic/flood_sender.hpp"

namespace cm {

inline constexpr std::size_t most_flood_senders = 4;
/// Rates are taken from here on. Before, the buffers on the way may let more through than the links carry.
inline constexpr Duration flood_warm_up = 150ms;

/// It is never done.
class FloodCounter final : public Task {
 public:
  struct Count {
    std::uint64_t received = 0;
    std::uint64_t corrupt = 0;
    double bits_per_second = 0;
  };

  FloodCounter(std::uint32_t token, bool gives_credit);

  /// Forgets the earlier pass, and from now on counts this one, which lasts at least `length`.
  void expect(std::uint32_t pass, Duration length);
  Count count_from(std::uint32_t sender) const;
  /// Whether this end's own queue was ever full in the pass.
  bool overflowed() const { return overflowed_; }

  Need take_turn(Channel& channel, TimePoint now) override;
  Totals totals() const override;
  void report(const Names& /*names*/, Outcome& /*outcome*/) const override {}

 private:
  struct Source {
    std::uint64_t extent = 0;
    std::uint64_t shared = 0;
    std::uint32_t size = 0;  ///< 0 while the place is free.
    std::uint64_t received = 0;
    std::uint64_t corrupt = 0;
  };
  /// The counts at one moment.
  struct Reading {
    TimePoint time;
    std::array<std::uint64_t, most_flood_senders> received;
  };

  void take(std::span<const Message> batch, std::uint32_t readable);
  Source* source_of(const Message& message, std::uint32_t readable);
  Reading read(TimePoint now) const;
  void note_caught_up();
  Need give_credit(Channel& channel, TimePoint now);

  const std::uint32_t token_;
  const std::uint64_t first_word_;
  const bool gives_credit_;
  std::uint32_t pass_ = 0;
  Duration length_{};
  std::array<Source, most_flood_senders> sources_;
  bool overflowed_ = false;
  std::optional<Reading> first_;
  Reading latest_{};
  // Only with an empty queue is a count exact for its time, so rates are taken between two such moments.
  std::optional<Reading> window_start_;
  std::optional<Reading> window_end_;
  std::uint64_t taken_ = 0;
  std::uint64_t next_credit_ = 1;
};

}  // namespace cm
