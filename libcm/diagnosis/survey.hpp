// All that a mesh found out, as the diagnosis reads it.
#pragma once

#include <array>

#include "core/result.hpp"
#include "diagnosis/pair_set.hpp"

namespace cm {

enum class Carrier : std::uint8_t {
  Udp,  ///< The control.
  Datagram,
  Multicast,
  Connection,
};

/// One question that is put to every pair.
struct Trial {
  Carrier carrier = Carrier::Datagram;
  std::uint8_t tos = 0;
  bool sizes = false;  ///< How large a datagram arrives, not how many do.
  bool full = false;   ///< The probes fill a packet. A marginal link may lose only long frames.
  auto operator<=>(const Trial&) const = default;
};

/// As "unicast" or "multicast with TOS 104".
std::string name_of(const Trial& trial);

/// The kinds of loss come first. Each was seen in more than one pass, but for damage and for loss during a
/// soak.
enum class Symptom : std::uint8_t {
  Blocked,  ///< Nothing ever arrived.
  Stopped,  ///< Something did, then nothing.
  Lossy,
  Uneven,  ///< Some QPs lose far more than others.
  Duplicated,
  Reordered,
  Corrupt,
  Short,    ///< The path carries less than both ends allow.
  Skipped,  ///< One end could not take part.
  Overrun,  ///< The receiver's own queue kept filling up, so loss on the way cannot be told.
};
inline constexpr std::size_t symptom_count = 10;

/// The counts of one pair in one trial. A large mesh has them for only some pairs.
struct Detail {
  Flow flow;
  std::uint32_t bad_qps = 0;
  std::uint32_t qps = 0;
  std::string failure;  ///< Why a connection failed.
};

struct TrialResult {
  explicit TrialResult(std::uint32_t endpoints) : tested(endpoints) { symptoms.fill(tested); }
  PairSet& operator[](Symptom symptom) { return symptoms[static_cast<std::size_t>(symptom)]; }
  const PairSet& operator[](Symptom symptom) const { return symptoms[static_cast<std::size_t>(symptom)]; }

  PairSet tested;
  std::array<PairSet, symptom_count> symptoms;
  std::map<std::pair<std::uint32_t, std::uint32_t>, Detail> details;  ///< By sender and receiver.
};

struct SurveyedEndpoint {
  Endpoint endpoint;
  std::uint32_t rail = 0;
  bool present = true;  ///< False stands in for an endpoint of a host that never came.
  std::uint32_t unicast_qps = 0;
  std::uint32_t multicast_qps = 0;
};

struct Survey {
  std::vector<SurveyedEndpoint> endpoints;
  std::map<Trial, TrialResult> trials;
  Findings host_findings;  ///< What hosts found out about themselves, and who was missing.
  bool compares_mtus = true;
  bool rails_are_apart = true;  ///< Only endpoints of one rail talk to each other.
  std::optional<std::uint32_t> expected_mtu;

  const TrialResult* find(const Trial& trial) const {
    const auto found = trials.find(trial);
    return found != trials.end() ? &found->second : nullptr;
  }
};

/// The fewest findings that account for all of it, errors first.
Findings diagnose_fabric(const Survey& survey);

}  // namespace cm
