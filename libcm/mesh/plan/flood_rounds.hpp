// Runs floods in rounds in which no port takes part twice, and gathers what their two ends saw.
#pragma once

#include <deque>

#include "mesh/plan/layout.hpp"
#include "mesh/plan/leader_plan.hpp"

namespace cm {

/// One or more ports that flood another at the same time.
struct Bout {
  struct Stream {
    std::uint32_t from = 0;
    double most_gbps = 0;  ///< 0 is no limit.
    std::uint32_t flow = 0;
    control::FloodSent sent;
    control::FloodCounted counted;

    double gbps() const { return static_cast<double>(counted.bits_per_second) / 1e9; }
    std::uint64_t lost() const { return sent.sent - std::min(sent.sent, counted.received); }
  };

  std::uint32_t to = 0;
  std::vector<Stream> streams;
  bool is_connected = false;

  bool has_run() const;
};

struct BoutTerms {
  std::uint8_t tos = 0;
  bool is_incast = false;
  bool counts_loss = false;  ///< The receivers then wait for stragglers.
};

class FloodRounds {
 public:
  /// `layout` and `roll` must outlive it. So must `pass`, the number of the run's latest pass, which it
  /// counts on.
  FloodRounds(const Layout& layout, const Roll& roll, std::uint32_t& pass)
      : layout_(layout), roll_(roll), pass_(pass), ports_(layout.contacts.size()) {}

  Round open_round();
  const control::LoadPort& port(std::uint32_t position) const { return ports_[position]; }

  /// Takes out of `waiting` as many as can run together.
  std::vector<Bout> pick(std::deque<Bout>& waiting, std::size_t most = SIZE_MAX) const;
  Round send_round(std::vector<Bout> bouts, const BoutTerms& terms, std::string progress);
  /// Follows each `send_round`. Nothing if none is due.
  std::optional<Round> count_round();
  /// Those of the last two rounds, once.
  std::vector<Bout> take_finished() { return std::exchange(bouts_, {}); }

  bool take(std::uint32_t host, control::Message& answer);

 private:
  enum class Asked { Open, Send, Count };

  const Layout& layout_;
  const Roll& roll_;
  std::uint32_t& pass_;
  Asked asked_ = Asked::Open;
  std::vector<control::LoadPort> ports_;
  std::vector<Bout> bouts_;
  BoutTerms terms_;
  /// By host, the streams that its answer is to be about.
  std::map<std::uint32_t, std::vector<std::pair<const Bout*, Bout::Stream*>>> streams_;
};

}  // namespace cm
