#include "mesh/plan/roll.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/failure.hpp"
#include "core/text.hpp"

namespace cm {

Roll::Roll(const MeshOptions& options, std::uint32_t leader, std::vector<bool> present)
    : options_(options), leader_(leader), present_(std::move(present)), own_findings_(present_.size()) {}

void Roll::lose(std::uint32_t host, const std::string& problem, std::uint32_t round) {
  if (!present_[host]) return;
  present_[host] = false;
  losses_.push_back({host, problem, round});
}

void Roll::note_findings(std::uint32_t host, Findings findings) {
  constexpr std::size_t most_a_host = 256;
  findings.resize(std::min(findings.size(), most_a_host));
  for (Finding& finding : findings) {
    const std::string& name = options_.hosts[host].name;
    finding.hosts = {name};
    finding.endpoints.resize(std::min(finding.endpoints.size(), most_rails));
    std::erase_if(finding.endpoints,
                  [&](const std::string& port) { return port != name && !port.starts_with(name + '/'); });
  }
  own_findings_[host] = std::move(findings);
}

bool Roll::admits(std::uint32_t host, const control::Opened& opened) {
  if (opened.contacts.empty() || opened.contacts.front().level > 0) return true;
  const std::vector<Rail>& rails = options_.hosts[host].rails;
  const bool other_rails = std::none_of(rails.begin(), rails.end(), std::mem_fn(&Rail::is_all)) &&
                           opened.contacts.size() != std::max<std::size_t>(rails.size(), 1);
  // It gives a warning when it has room for fewer QPs than it was asked for.
  const std::uint32_t flows = opened.contacts.front().flows;
  const bool other_flows =
      flows > options_.flows || (flows < options_.flows && flows > 0 && opened.findings.empty());
  if (!other_rails && !other_flows) return true;
  present_[host] = false;
  note_findings(host, {error(cause::host_missing,
                             fmt::format("A host was refused: its {} is not the leader's.",
                                         other_rails ? "--rails" : "--flows"),
                             "Run the same command on every host, with the same host file.")});
  return false;
}

// Hosts seldom fail all at once. An answer may have slipped through, so "at once" is two rounds.
std::optional<Finding> Roll::suspicion_of_leader() const {
  if (losses_.empty() || std::count(present_.begin(), present_.end(), true) > 1) return std::nullopt;
  const std::uint32_t round = losses_.back().round;
  const bool paused = pause_ && pause_->second + 2 >= round;
  if (losses_.front().round + 1 < round || (losses_.size() == 1 && !paused)) return std::nullopt;
  Finding finding =
      error(cause::host_missing,
            paused ? fmt::format("The leader stood still for {:.0f} s, and the other hosts gave up on it.",
                                 to_seconds(pause_->first))
                   : fmt::format(
                         "All {} other hosts were lost at once, so the fault is likely the leader's own.",
                         losses_.size()),
            "Check the leader's load and its control network, or let another host lead with --leader. The "
            "results up to then are kept.")
          .on({options_.hosts[leader_].name});
  finding.confidence = Confidence::Likely;
  return finding;
}

Findings Roll::findings() const {
  Findings findings;
  if (std::optional<Finding> suspicion = suspicion_of_leader()) {
    findings.push_back(std::move(*suspicion));
  } else {
    for (const Loss& loss : losses_) {
      findings.push_back(
          error(cause::host_missing,
                fmt::format("The host {} during the run, so from then on its pairs are untested.",
                            loss.problem),
                "Read its own output and its kernel's log. If control runs over the fabric, a fault there "
                "does this too.")
              .on({options_.hosts[loss.host].name}));
    }
  }
  for (const Findings& own : own_findings_) findings.insert(findings.end(), own.begin(), own.end());
  return findings;
}

}  // namespace cm
