#include "traffic/lag.hpp"

#include <fmt/format.h>

#include <map>

namespace cm {

Finding lag_warning(std::int64_t size, double wanted, double managed, std::size_t queues) {
  // Three digits at least, since the two differ by 1% or more.
  const auto digits = [](double rate) {
    return fmt::format("{:.{}f}", rate, rate >= 1000 ? 0 : rate >= 10 ? 2 : 5);
  };
  return warning(cause::rate_not_reached,
                 fmt::format("{} to send {:g} messages a second{}, and managed {}.",
                             queues == 1 ? "A QP was" : fmt::format("{} QPs were", queues), wanted,
                             queues == 1 ? "" : " together", digits(managed)),
                 "Try --threads, a larger --batch, or a lower --rate.")
      .with("size", size)
      .with("wanted_rate", wanted)
      .with("managed_rate", managed);
}

void merge_lag_warnings(Findings& findings) {
  struct Sum {
    double wanted = 0;
    double managed = 0;
    std::size_t queues = 0;
  };
  const auto is_lag = [](const Finding& finding) {
    return evidence_of<double>(finding, "wanted_rate") != nullptr;
  };
  std::map<std::int64_t, Sum> by_size;
  for (const Finding& finding : findings) {
    if (!is_lag(finding)) continue;
    Sum& sum = by_size[*evidence_of<std::int64_t>(finding, "size")];
    sum.wanted += *evidence_of<double>(finding, "wanted_rate");
    sum.managed += *evidence_of<double>(finding, "managed_rate");
    ++sum.queues;
  }
  std::erase_if(findings, is_lag);
  for (const auto& [size, sum] : by_size)
    findings.push_back(lag_warning(size, sum.wanted, sum.managed, sum.queues));
}

}  // namespace cm
