// The suspects of one survey, and the words and figures that findings describe them with.
#pragma once

#include <functional>

#include "diagnosis/blame.hpp"
#include "diagnosis/survey.hpp"

namespace cm {

class Suspects {
 public:
  /// Gives the cause, the message and the fix. `place` is as "to node2" or "between node1 and node3".
  using Wording = std::function<Draft(const Suspect& suspect, const std::string& place)>;

  /// `placeless_label` is known to say nothing of where a host is cabled.
  explicit Suspects(const Survey& survey, const std::string& placeless_label = {});

  /// Lets endpoints that reach only each other be blamed together, with or without a label.
  void add_islands(const PairSet& working);
  /// A finding for each suspect; many that failed alike share one.
  void accuse(Showing showing, const Wording& wording, Findings& findings) const;

 private:
  std::string place_of(const Suspect& suspect) const;
  bool is_proven(const Suspect& suspect, std::span<const Suspect> all, const IndexSet& witnesses,
                 Reach reach) const;

  const Survey& survey_;
  std::vector<Part> parts_;
  std::vector<Division> divisions_;
};

/// Whether most of the suspect's examples satisfy `holds(from, to)`.
bool mostly(const Suspect& suspect, const std::function<bool(std::uint32_t, std::uint32_t)>& holds);

/// The details that `result` has of the suspect's examples.
std::vector<const Detail*> details_of(const Suspect& suspect, const TrialResult& result);

}  // namespace cm
