// Reduces the pairs that show one symptom to the fewest suspects.
#pragma once

#include <span>
#include <string>

#include "diagnosis/pair_set.hpp"

namespace cm {

/// Endpoints that may fail together: one port, a host's ports, a rail, or all that have one label.
struct Part {
  std::string name;
  std::vector<std::uint32_t> members;
};

/// The endpoints by their values of one label. What lies between the groups, as spines do, may fail too.
struct Division {
  std::string name;
  std::vector<IndexSet> groups;
};

/// Whether a fault hits every pair that crosses it, or only some of them, as light loss does.
enum class Reach { Every, Some };

struct Suspect {
  enum class Scope { Part, Pairs, Fabric, Between };
  using Pair = std::pair<std::uint32_t, std::uint32_t>;

  Scope scope = Scope::Pairs;
  std::string name;  ///< The part's, or the division's.
  /// The part's members, or the ends of the pairs.
  std::vector<std::uint32_t> endpoints;
  bool inward = false;
  bool outward = false;
  bool within = false;
  std::uint64_t affected = 0;  ///< Pairs with the symptom,
  std::uint64_t tested = 0;    ///< of this many that could have shown it.
  std::vector<Pair> examples;  ///< Some of the affected.
  const Division* division = nullptr;

  /// The pairs of `all` that cross it, affected or not.
  PairSet pairs_of(const PairSet& all) const;
};

/// `affected` and `retested` must lie within `tested`.
struct Showing {
  PairSet affected;
  PairSet tested;
  PairSet retested;  ///< Light loss shows on these, which got many probes, and seldom on the rest.
  Reach reach = Reach::Every;
};

/// Each affected pair is accounted for by a suspect.
std::vector<Suspect> blame(Showing showing, std::span<const Part> parts, std::span<const Division> divisions);

/// The groups that `working` pairs join to each other but to nobody else, but for the largest.
std::vector<Part> islands_of(const PairSet& working);

}  // namespace cm
