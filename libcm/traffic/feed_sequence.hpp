// The numbers of one source on one group. A host may run several senders, at once or one after another.
#pragma once

#include "traffic/feed_format.hpp"
#include "traffic/number_track.hpp"

namespace cm {

class FeedSequence {
 public:
  /// Past this many senders of one host, the least important is closed.
  static constexpr std::size_t most_senders = 16;

  struct Summary {
    NumberCounts counts;
    std::uint64_t restarts = 0;
    std::vector<NumberRun> runs;  ///< Only with `keeps_runs`.
  };

  FeedSequence(const FeedFormat& format, bool keeps_runs)
      : mask_(format.mask()), has_ssrc_(format.kind == FeedFormat::Kind::Rtp), keeps_runs_(keeps_runs) {}

  /// `sender` is the SSRC in RTP, and otherwise the UDP port or QP that it came from.
  void take(std::uint32_t sender, const Numbered& packet) {
    if (senders_.empty() || senders_[latest_].name != sender) return take_from_another(sender, packet);
    senders_[latest_].keeps_name = true;
    senders_[latest_].track.take(packet);
  }

  /// Gaps so far, which a late packet may yet fill.
  std::uint64_t missing() const;
  /// As if nothing more came.
  Summary summary() const;

 private:
  struct Sender {
    NumberTrack track;
    std::uint32_t name;
    std::optional<std::uint32_t> former_name;
    bool keeps_name = false;  ///< Two packets had it. A script may open a socket for each.
  };

  void take_from_another(std::uint32_t sender, const Numbered& packet);
  void close_one();

  std::uint64_t mask_;
  bool has_ssrc_;
  bool keeps_runs_;
  std::vector<Sender> senders_;
  std::size_t latest_ = 0;
  NumberCounts closed_;
};

}  // namespace cm
