// Some partitions that are probed at the same time: the QPs that they need, and what each pass asks of them.
#pragma once

#include "diagnosis/partition_survey.hpp"
#include "mesh/plan/layout.hpp"

namespace cm {

class Wave {
 public:
  using Partitions = std::map<std::uint16_t, SurveyedPartition>::iterator;

  /// Takes partitions from `next` on, and moves it past them, until some port would need too many QPs. The
  /// counts go to the survey's pairs. All arguments must outlive it.
  Wave(PartitionSurvey& survey, const Layout& layout, std::span<const control::SubnetPlace> places,
       Partitions& next);

  /// Picks the pairs that are still in doubt, and how many probes each gets. False if there are none.
  bool begin_pass(std::uint32_t number);
  std::size_t pairs_in_pass() const { return active_; }
  Duration pass_length() const { return pass_.length_ms * 1ms; }
  /// Adds the pass to the pairs' counts. Hosts that did not answer add nothing.
  void end_pass();

  control::OpenQps open_request(std::uint32_t host, std::uint32_t last_pass) const;
  control::ProbeQps probe_request(std::uint32_t host) const;
  // False for an answer that does not fit the request.
  bool take(std::uint32_t host, const control::QpsOpened& answer);
  bool take(std::uint32_t host, const control::QpsProbed& answer);
  bool take(std::uint32_t host, const control::QpsCounted& answer);

 private:
  struct Qp {
    std::uint32_t port = 0;
    std::uint16_t partition = 0;
    std::uint32_t qpn = 0;  ///< 0 unless it works.
    bool counted = false;
    bool overflowed = false;
    std::vector<std::uint32_t> outgoing;  ///< The paths of this pass.
    std::vector<std::uint32_t> incoming;  ///< Those that should deliver come first.
  };
  struct Path {
    ProbedPair* pair = nullptr;
    std::uint32_t from = 0;  ///< QPs.
    std::uint32_t to = 0;
    std::uint32_t sent = 0;  ///< In this pass.
    std::uint32_t received = 0;
  };

  std::uint32_t qp_for(std::uint32_t port, std::uint16_t partition);
  std::uint16_t listening_partition(std::uint32_t outsider) const;
  bool is_in_doubt(const Path& path) const;

  const PartitionSurvey& survey_;
  const Layout& layout_;
  std::span<const control::SubnetPlace> places_;
  std::vector<Qp> qps_;
  std::vector<std::map<std::uint16_t, std::uint32_t>> qps_of_port_;
  std::vector<std::vector<std::uint32_t>> qps_of_host_;
  std::vector<Path> paths_;
  std::uint32_t passes_ = 0;
  std::size_t active_ = 0;
  control::ProbeQps pass_;
};

}  // namespace cm
