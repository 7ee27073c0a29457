// Pairs whose tables let them talk, and whose probes do not arrive.
#include <fmt/format.h>

#include <algorithm>

#include "core/cause.hpp"
#include "core/text.hpp"
#include "diagnosis/partition_survey.hpp"
#include "diagnosis/settings.hpp"
#include "diagnosis/suspects.hpp"

namespace cm {
namespace {

// The pairs that should talk, of one partition or of several.
struct TalkingPairs {
  explicit TalkingPairs(std::uint32_t ports)
      : tested(ports), delivering(ports), retested(ports), losing(ports) {}

  void add(const SurveyedPartition& partition) {
    for (const ProbedPair& pair : partition.pairs) {
      if (pair.expectation != Expectation::Talks || pair.sent == 0) continue;
      tested.add(pair.from, pair.to);
      if (pair.received == 0) continue;
      delivering.add(pair.from, pair.to);
      if (pair.passes > 1) retested.add(pair.from, pair.to);
      if (pair.losing_passes > 1) losing.add(pair.from, pair.to);
    }
  }

  PairSet tested;
  PairSet delivering;
  PairSet retested;
  PairSet losing;
};

bool is_cut(const ProbedPair& pair) {
  return pair.expectation == Expectation::Talks && pair.sent > 0 && pair.received == 0;
}

class DropInquest {
 public:
  explicit DropInquest(const PartitionSurvey& survey) : survey_(survey) {
    for (const auto& [number, partition] : survey.partitions) all_.add(partition);
    suspects_.add_islands(all_.delivering);
  }

  Findings run() {
    find_cuts_of_all_partitions();
    for (const auto& [number, partition] : survey_.partitions) {
      if (std::ranges::any_of(partition.pairs, [&](auto& pair) { return is_unexplained_cut(pair); }))
        find_cuts_of(number, partition);
    }
    Findings findings;
    for (const Blockage& cut : cuts_) findings.push_back(finding_of(cut));
    find_loss(findings);
    return findings;
  }

 private:
  // One suspect, over all the partitions in which it drops everything.
  struct Blockage {
    Finding blamed;  ///< The hosts, the counts and the confidence. Its message is the place.
    bool is_one_way = false;
    bool works_elsewhere = false;
    std::vector<std::string> partitions;
  };

  bool is_unexplained_cut(const ProbedPair& pair) const {
    return is_cut(pair) && !explained_.has(pair.from, pair.to);
  }

  // A port has only a few peers here, and looks dead if they all are.
  static bool has_failing_peers(const Suspect& suspect, const IndexSet& witnesses) {
    return std::ranges::any_of(suspect.examples, [&](const Suspect::Pair& pair) {
      return !witnesses.has(std::ranges::count(suspect.endpoints, pair.first) > 0 ? pair.second : pair.first);
    });
  }

  // Each suspect, with a finding that has its hosts, counts and confidence.
  std::vector<std::pair<Suspect, Finding>> accuse(Showing showing) const {
    IndexSet witnesses;
    (showing.tested - showing.affected).for_each([&](std::uint32_t from, std::uint32_t to) {
      witnesses.add(from);
      witnesses.add(to);
    });
    std::vector<Suspect> named;
    Findings findings;
    const auto wording = [&](const Suspect& suspect, const std::string& place) -> Draft {
      named.push_back(suspect);
      return error("", place, "");
    };
    suspects_.accuse(std::move(showing), wording, findings);
    std::vector<std::pair<Suspect, Finding>> accused;
    for (std::size_t at = 0; at < named.size(); ++at) {
      if (has_failing_peers(named[at], witnesses)) findings[at].confidence = Confidence::Likely;
      accused.emplace_back(std::move(named[at]), std::move(findings[at]));
    }
    return accused;
  }

  // A dead port or switch looks different in each partition, yet is one fault.
  void find_cuts_of_all_partitions() {
    const PairSet silent = all_.tested - all_.delivering;
    if (silent.empty()) return;
    for (auto& [suspect, blamed] : accuse({silent, all_.tested, PairSet(size_)})) {
      if (suspect.scope == Suspect::Scope::Pairs || 10 * suspect.affected < 9 * suspect.tested) continue;
      const PairSet pairs = suspect.pairs_of(all_.tested);
      Blockage& cut = cuts_.emplace_back(Blockage{std::move(blamed), suspect.inward != suspect.outward});
      for (const auto& [number, partition] : survey_.partitions) {
        if (std::ranges::any_of(partition.pairs,
                                [&](auto& pair) { return is_cut(pair) && pairs.has(pair.from, pair.to); }))
          cut.partitions.push_back(partition_name(number));
      }
      explained_ = std::move(explained_) | pairs;
    }
  }

  void find_cuts_of(std::uint16_t number, const SurveyedPartition& partition) {
    TalkingPairs own(size_);
    own.add(partition);
    const PairSet tested = own.tested - explained_;
    for (auto& [suspect, blamed] : accuse({tested - own.delivering, tested, PairSet(size_)})) {
      const auto known =
          std::ranges::find(cuts_, blamed.message, [](Blockage& cut) { return cut.blamed.message; });
      Blockage& cut =
          known != cuts_.end()
              ? *known
              : cuts_.emplace_back(Blockage{std::move(blamed), suspect.inward != suspect.outward});
      cut.partitions.push_back(partition_name(number));
      const PairSet crossing = suspect.pairs_of(all_.delivering);
      cut.works_elsewhere = cut.works_elsewhere || !(crossing - own.delivering).empty();
    }
  }

  static Finding finding_of(const Blockage& cut) {
    Finding finding = cut.blamed;
    finding.cause = cut.is_one_way ? cause::one_way : cause::rdma_blocked;
    finding.message = fmt::format(
        "No datagram passes {} in partition {}, though the ports' tables allow it.{}", cut.blamed.message,
        list_of(cut.partitions), cut.works_elsewhere ? " Other partitions pass there." : "");
    constexpr char switch_table[] =
        "Compare the pkey table of the switch port (`smpquery pkeys SWITCH_LID PORT`) with the host's. If "
        "they "
        "differ, have the subnet manager set them again: send opensm a SIGHUP.";
    finding.fix = cut.works_elsewhere ? switch_table
                                      : std::string(
                                            "Look for a link that is down or has errors, with "
                                            "`iblinkinfo` and `ibqueryerrors`. ") +
                                            switch_table;
    finding.evidence.push_back({"pkey", cut.partitions.front()});
    return finding;
  }

  void find_loss(Findings& findings) const {
    const PairSet tested = all_.delivering - explained_;
    const PairSet losing = all_.losing & tested;
    if (losing.empty()) return;
    for (auto& [suspect, blamed] : accuse({losing, tested, all_.retested & tested, Reach::Some})) {
      const PairSet pairs = suspect.pairs_of(tested);
      std::int64_t sent = 0;
      std::int64_t lost = 0;
      for (const auto& [number, partition] : survey_.partitions) {
        for (const ProbedPair& pair : partition.pairs) {
          if (pair.expectation != Expectation::Talks || pair.received == 0 || !pairs.has(pair.from, pair.to))
            continue;
          sent += pair.sent;
          lost += pair.sent - pair.received;
        }
      }
      blamed.cause = cause::loss;
      blamed.message = fmt::format("{} of {} datagrams were lost {}.", lost, sent, blamed.message);
      blamed.fix = advice_for(cause::loss, Transport::InfiniBand);
      blamed.evidence.insert(blamed.evidence.begin(), {{"sent", sent}, {"lost", lost}});
      findings.push_back(std::move(blamed));
    }
  }

  const PartitionSurvey& survey_;
  const std::uint32_t size_ = static_cast<std::uint32_t>(survey_.ports.size());
  Suspects suspects_{survey_.fabric, survey_.isolated_label};
  TalkingPairs all_{size_};
  PairSet explained_{size_};
  std::vector<Blockage> cuts_;
};

}  // namespace

Findings find_dropped_traffic(const PartitionSurvey& survey) {
  return DropInquest(survey).run();
}

}  // namespace cm
