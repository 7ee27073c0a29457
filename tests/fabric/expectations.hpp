// What the tests on a simulated fabric say of a run's findings.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include <cstdlib>

#include "core/failure.hpp"
#include "support/fabric/simulation.hpp"

namespace cm::simulated {

using Names = std::vector<std::string>;
using enum Fault::Place;
using enum Fault::Direction;

/// How many fabrics a property is tried on.
inline std::uint32_t seeds() {
  const char* wanted = std::getenv("CMKIT_SEEDS");
  return wanted != nullptr ? static_cast<std::uint32_t>(std::stoul(wanted)) : 40;
}

inline std::string name_of_host(std::uint32_t host) {
  return fmt::format("h{}", host);
}

inline Names causes_of(const RunResult& run) {
  Names causes;
  for (const Finding& finding : run.findings) causes.push_back(finding.cause);
  return causes;
}

/// For a test's failure message.
inline std::string words_of(const RunResult& run) {
  std::string words;
  for (const Finding& finding : run.findings) {
    words += fmt::format("{} [{}]{}: {}\n", finding.cause, fmt::join(finding.hosts, " "),
                         finding.confidence == Confidence::Proven ? " proven" : "", finding.message);
  }
  return words;
}

inline std::set<std::string> proven_hosts(const RunResult& run) {
  std::set<std::string> hosts;
  for (const Finding& finding : run.findings) {
    if (finding.confidence == Confidence::Proven) hosts.insert(finding.hosts.begin(), finding.hosts.end());
  }
  return hosts;
}

inline double lost_share(const Finding& finding) {
  return static_cast<double>(*evidence_of<std::int64_t>(finding, "lost")) /
         static_cast<double>(*evidence_of<std::int64_t>(finding, "sent"));
}

}  // namespace cm::simulated
