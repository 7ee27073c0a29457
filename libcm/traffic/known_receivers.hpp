// What a sender knows of its receivers: who answered, their round trips, and what they report.
#pragma once

#include <set>

#include "traffic/histogram.hpp"
#include "traffic/tally.hpp"
#include "traffic/task.hpp"

namespace cm {

class KnownReceivers {
 public:
  /// `wanted` processes must answer on each of `streams`.
  KnownReceivers(std::size_t streams, std::uint8_t last_step, std::uint32_t wanted);

  /// A peer that is known to be there, and is not called. Any reply is then its reply.
  void assume_one();
  void take_answer(std::size_t stream, const Header& answer, const Origin& origin);
  /// False if it is not from a receiver that answered.
  bool take_echo(const Header& echo, TimePoint now);
  /// False unless it is new.
  bool take_report(std::size_t stream, const Packet& report);

  bool is_full() const { return short_streams_ == 0; }
  /// The fewest that any stream has.
  std::uint32_t answered() const;
  bool is_empty() const { return members_.empty(); }
  bool awaits_report(std::size_t stream) const { return awaited_[stream] > 0; }
  bool awaits_report() const { return all_awaited_ > 0; }

  /// The streams on which each host answered.
  std::map<std::string, std::set<std::size_t>> streams_by_host() const;

  /// For each receiver and step, `steps[step]` with what that receiver counted: in all, or, given the names
  /// of the `groups`, on each.
  void report(std::span<const Flow> steps, std::span<const std::string> groups, const Names& names,
              bool finished, Outcome& outcome) const;

 private:
  struct Account {
    std::uint32_t awaited_steps = 0;  ///< A bit for each.
    std::vector<Tally> tallies;
  };
  struct Member {
    std::string name;
    std::optional<Duration> join_time;
    std::map<std::size_t, Account> accounts;  ///< By stream.
    std::vector<Histogram> round_trips;
    bool left_early = false;
  };

  Member& enrol(std::uint64_t identity, std::size_t stream);
  Member* find(std::uint64_t identity);
  static void add_flows(const Member& member, const std::string& name, const Account& account,
                        std::span<const Flow> steps, std::vector<Flow>& flows);
  void report_shared_hosts(Outcome& outcome) const;

  std::uint8_t last_step_;
  std::uint32_t wanted_;
  bool assumed_ = false;
  std::map<std::uint64_t, Member> members_;
  std::set<std::pair<std::size_t, std::uint32_t>> heard_;  ///< Stream and process.
  std::vector<std::uint32_t> processes_;
  std::size_t short_streams_;
  std::vector<std::uint32_t> awaited_;
  std::size_t all_awaited_ = 0;
};

}  // namespace cm
