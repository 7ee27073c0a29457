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

/// Whether a fault hits every pair that crosses it, or only some of them, as light loss does.
enum class Reach { Every, Some };

struct Suspect {
  enum class Scope { Part, Pairs, Fabric };
  using Pair = std::pair<std::uint32_t, std::uint32_t>;

  Scope scope = Scope::Pairs;
  std::string name;  ///< The part's.
  /// The part's members, or the ends of the pairs.
  std::vector<std::uint32_t> endpoints;
  bool inward = false;
  bool outward = false;
  bool within = false;
  std::uint64_t affected = 0;  ///< Pairs with the symptom,
  std::uint64_t tested = 0;    ///< of this many that could have shown it.
  std::vector<Pair> examples;  ///< Some of the affected.
};

/// `affected` must lie within `tested`. Each affected pair is accounted for by a suspect.
std::vector<Suspect> blame(const PairSet& affected, const PairSet& tested, std::span<const Part> parts,
                           Reach reach);

/// The groups that `working` pairs join to each other but to nobody else, but for the largest.
std::vector<Part> islands_of(const PairSet& working);

}  // namespace cm
