// Follows one sender's sequence numbers, which wrap, may start again, and may be garbage.
#pragma once

#include <optional>

#include "core/time.hpp"
#include "traffic/window.hpp"

namespace cm {

struct Numbered {
  std::uint64_t number = 0;
  TimePoint time;
  bool after_overrun = false;  ///< This host dropped packets just before it.
};

/// The numbers between two starts of a sender. A position is a number that does not wrap.
struct NumberRun {
  /// The first number's position, which leaves room for those that it overtook.
  static constexpr std::uint64_t first_position = 128;

  NumberRun(const Numbered& first, std::size_t gaps_kept);

  std::uint64_t highest() const { return window.next() - 1; }
  std::uint64_t sent() const { return window.next() - lowest; }
  std::uint64_t lost() const { return sent() - window.distinct(); }
  /// Numbers a second; 0 while that cannot be told.
  double pace() const;

  SequenceWindow window;
  std::uint64_t origin;  ///< A position plus this, cut to the field's width, is its number.
  std::uint64_t lowest = first_position;
  std::uint64_t overrun = 0;
  TimePoint began;
  TimePoint last_advance;
};

struct NumberCounts {
  std::uint64_t received = 0;  ///< Distinct numbers.
  std::uint64_t lost = 0;
  std::uint64_t lost_in_receiver = 0;
  std::uint64_t duplicated = 0;
  std::uint64_t reordered = 0;
  std::uint64_t garbled = 0;  ///< Packets whose number fits nothing before or after it.
  std::uint64_t runs = 0;

  /// A run of one packet is garbage.
  void add(const NumberRun& run);
  void add(const NumberCounts& other);
};

/// A number that does not follow is held until those after it tell what it was: the end of a gap, a
/// restart, a late copy, or garbage.
class NumberTrack {
 public:
  /// `mask` is the largest number. With `keeps_runs`, it remembers enough to be compared with a copy.
  NumberTrack(std::uint64_t mask, const Numbered& first, bool keeps_runs);

  void take(const Numbered& packet) {
    if (!held_.empty() || ahead(packet.number) != 1) return take_out_of_turn(packet);
    run_.window.advance(1);
    run_.last_advance = packet.time;
  }
  /// Decides about what is still held.
  void finish();

  /// It is the next number, or follows a short gap.
  bool continues(std::uint64_t number) const { return ahead(number) - 1 < near_; }
  NumberCounts counts() const;
  TimePoint began() const { return began_; }
  const NumberRun& current() const { return run_; }
  /// Only with `keeps_runs`, and only the first 64.
  const std::vector<NumberRun>& earlier() const { return earlier_; }

 private:
  std::uint64_t ahead(std::uint64_t number) const { return (number - run_.origin - run_.highest()) & mask_; }
  std::uint64_t behind(std::uint64_t number) const { return (0 - ahead(number)) & mask_; }
  bool is_old(std::uint64_t number) const;
  bool is_awaited(std::uint64_t number) const;
  bool follows_held(std::uint64_t number) const;
  bool held_start_over() const;
  std::optional<std::uint64_t> steps_to(const Numbered& packet) const;

  void take_out_of_turn(const Numbered& packet);
  void hold(const Numbered& packet);
  void follow_held();
  void release_held();
  void take_stray(const Numbered& packet);
  void step(std::uint64_t steps, const Numbered& packet);

  std::uint64_t mask_;
  std::uint64_t near_;  ///< A step of up to this many needs no second packet to be believed.
  bool keeps_runs_;
  TimePoint began_;
  NumberRun run_;
  std::vector<Numbered> held_;
  bool held_through_a_stray_ = false;
  NumberCounts closed_;
  std::vector<NumberRun> earlier_;
};

}  // namespace cm
