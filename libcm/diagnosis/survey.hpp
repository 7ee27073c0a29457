// All that a mesh found out, as the diagnosis reads it.
#pragma once

#include <array>
#include <chrono>
#include <tuple>

#include <algorithm>
#include "core/result.hpp"
#include "diagnosis/group_survey.hpp"
#include "diagnosis/pair_set.hpp"

namespace cm {

enum class Carrier : std::uint8_t {
  Udp,  ///< The reference: it tells a fault of RDMA from a fault of the whole path.
  Datagram,
  Multicast,
  Connection,
};

/// One question that is put to every pair.
struct Trial {
  Carrier carrier = Carrier::Datagram;
  std::uint8_t tos = 0;
  bool sizes = false;    ///< How large a datagram arrives, not how many do.
  bool full = false;     ///< The probes fill a packet. A marginal link may lose only long frames.
  bool timed = false;    ///< Every probe is echoed.
  bool by_flow = false;  ///< The receivers tell the leader each QP's count, for it to find a bad link.

  /// Whether its receivers count probes. In the others, the sender judges the pair.
  bool counts_probes() const { return !sizes && carrier != Carrier::Connection; }
  auto operator<=>(const Trial&) const = default;
};

/// As "unicast" or "multicast with TOS 104".
std::string name_of(const Trial& trial);

/// The order is that of the wire, so new ones go at the end.
enum class Symptom : std::uint8_t {
  Blocked,  ///< Nothing ever arrived.
  Stopped,  ///< Something did, then nothing.
  Lossy,    ///< More loss than is allowed, in several passes or during a soak.
  Uneven,   ///< Some QPs lose far more than others.
  Duplicated,
  Reordered,
  Corrupt,
  Short,      ///< The path carries less than both ends allow.
  Skipped,    ///< One end could not take part.
  Overrun,    ///< The receiver's own queue kept filling up, so loss on the way cannot be told.
  Missed,     ///< Some loss, but too little on this pair alone to call it lossy.
  Outage,     ///< Nothing arrived for a while.
  Slow,       ///< The subnet manager gives the path a lower rate than both ends have.
  Pathless,   ///< The subnet manager gave no path.
  Rewritten,  ///< Probes arrived in another class.
};
inline constexpr std::size_t symptom_count = 15;

/// In a soak, each endpoint keeps watch on the paths to so many peers without a break.
inline constexpr std::uint32_t most_pulsed_peers = 16;

/// The counts of one pair in one trial. A large mesh has them for only some pairs.
struct Detail {
  Flow flow;
  std::uint32_t bad_qps = 0;
  std::uint32_t qps = 0;
  std::string failure;  ///< Why a connection failed, in words
  std::string cause;    ///< and by name.
};

struct TrialResult {
  explicit TrialResult(std::uint32_t endpoints) : tested(endpoints), retested(endpoints) {
    symptoms.fill(tested);
  }
  PairSet& operator[](Symptom symptom) { return symptoms[static_cast<std::size_t>(symptom)]; }
  const PairSet& operator[](Symptom symptom) const { return symptoms[static_cast<std::size_t>(symptom)]; }

  PairSet tested;
  PairSet retested;  ///< These got many more probes than the rest, to settle a doubt.
  std::array<PairSet, symptom_count> symptoms;
  std::map<std::pair<std::uint32_t, std::uint32_t>, Detail> details;  ///< By sender and receiver.
};

struct SurveyedEndpoint {
  Endpoint endpoint;
  std::uint32_t rail = 0;
  bool present = true;  ///< False stands in for an endpoint of a host that never came.
  std::uint32_t unicast_qps = 0;
  std::uint32_t multicast_qps = 0;
  std::uint32_t prefix_length = 0;  ///< Of its address; 0 if that is not known.
  std::uint32_t mtu = 0;            ///< The largest datagram that it sends.
  std::uint32_t transport = 0;      ///< The same for all endpoints that could be paired.
};

/// A port that its host was not to test.
struct SparePort {
  Endpoint endpoint;
  bool is_active = false;
  auto fields() { return std::tie(endpoint, is_active); }
};

/// A host that opened some port.
struct SurveyedHost {
  enum class Choice { ByName, All, Listed };  ///< How its rails were chosen.

  std::string name;
  Choice choice = Choice::ByName;
  std::vector<std::uint32_t> endpoints;
  std::vector<SparePort> spare;
  std::vector<std::string> addresses;  ///< On any of its interfaces.
};

/// A beacon is a plain UDP datagram that shows where a silent port's cable leads.
struct HeardBeacon {
  std::uint32_t sender = 0;
  std::optional<std::uint32_t> addressee;  ///< Nothing for one that was sent to all on the wire.
  std::string host;                        ///< That heard it,
  std::string netdev;                      ///< by this interface,
  std::optional<std::uint32_t> endpoint;   ///< which is this one's, unless it is not under test.
};

/// More silent ports than this are no matter of a cable or two.
inline constexpr std::uint32_t most_beacon_ports = 64;

/// The endpoints that are silent with at least half of their peers, in either direction.
IndexSet mostly_silent(const PairSet& silent, const PairSet& tested);

struct Wiring {
  std::vector<HeardBeacon> beacons;
  /// On the first port's wire, the gateway of the second answers.
  std::map<std::uint32_t, std::uint32_t> crossed_gateways;
};

/// One flood from one port to another.
struct Throughput {
  std::uint32_t from = 0;
  std::uint32_t to = 0;
  Flow flow;
  double gbps = 0;
  double gbps_at_most = 0;  ///< Had the sender's thread never stood still.
  Limit limit = Limit::Path;
};

/// An incast, with its ports by their positions.
struct SurveyedIncast {
  Incast figures;
  std::uint32_t to = 0;
  std::vector<std::uint32_t> from;
  std::vector<std::uint32_t>
      losing;  ///< The senders whose datagrams were lost on the way, each time that it was tried.
  bool must_be_lossless = false;
};

struct LoadSurvey {
  IndexSet meant;  ///< The ports that had a sound pair to load.
  std::vector<Throughput> rates;
  std::vector<SurveyedIncast> incasts;
  PairSet damaged;
  std::string failure;  ///< Why the first flood that failed did.
};

/// A place in `Traces::hops`.
using Hop = std::uint32_t;
inline constexpr Hop silent_hop = 0;

/// What answered a trace; or on InfiniBand, the port by which a path enters a switch.
struct HopFacts {
  std::string address;
  std::string name;  ///< The resolver's, or on InfiniBand the switch's.
  // Only on InfiniBand:
  std::string far_end;
  std::uint64_t switch_guid = 0;
  std::uint32_t rate_mbps = 0;
  std::uint32_t mtu = 0;
  std::uint64_t errors = 0;  ///< By how much the counters of its link rose while it was probed.

  auto fields() { return std::tie(address, name, far_end, switch_guid, rate_mbps, mtu, errors); }
};

/// Its counts begin when it is chosen to be traced, so that the loss that it was chosen for does not count.
struct TracedFlow {
  std::uint32_t from = 0;
  std::uint32_t to = 0;
  std::vector<Hop> hops;
  std::uint64_t sent = 0;
  std::uint64_t lost = 0;  ///< The damaged too.
  std::uint64_t damaged = 0;
  bool may_tell_more = false;  ///< Its silent hops will be asked again.
  double gbps = 0;

  bool is_whole() const { return std::ranges::count(hops, silent_hop) == 0; }
};

struct Traces {
  std::vector<HopFacts> hops{1};
  std::map<Trial, std::vector<TracedFlow>> searches;
  /// Flooded, one at a time on each link. A slow one counts as having lost all.
  std::vector<TracedFlow> loaded;
  std::string hindrance;  ///< Why paths are not known, or cannot be used, as a clause.
  bool is_sprayed = false;
  bool ports_are_assumed =
      false;  ///< Some adapter's source ports are by its driver's source, and not seen on a wire.
};

struct Survey {
  std::vector<SurveyedEndpoint> endpoints;
  std::map<Trial, TrialResult> trials;
  std::vector<SurveyedHost> hosts;
  Wiring wiring;
  Findings host_findings;  ///< What hosts found out about themselves, and who was missing.
  bool compares_mtus = true;
  bool rails_are_apart = true;  ///< Only endpoints of one rail talk to each other.
  std::optional<std::uint32_t> expected_mtu;
  std::optional<double> expected_gbps;
  std::optional<std::uint32_t> expected_rails;
  bool strict = false;                          ///< A link that is slow or counts errors fails the run.
  std::uint32_t multicast_size = 0;             ///< Of the probes of full-size multicast.
  double max_loss = 0;                          ///< A share, from 0 to 1.
  bool needs_routed_multicast = false;          ///< The user asked for multicast by name.
  std::chrono::system_clock::time_point began;  ///< Outages are timed from here.
  std::optional<double> expected_rtt_us;
  std::optional<double> expected_rate_gbps;
  bool lossless = false;
  std::optional<LoadSurvey> load;
  std::optional<GroupSurvey> groups;
  Traces traces;

  const TrialResult* find(const Trial& trial) const {
    const auto found = trials.find(trial);
    return found != trials.end() ? &found->second : nullptr;
  }
};

/// The fewest findings that account for all of it, errors first.
Findings diagnose_fabric(const Survey& survey);
/// Whether it is of a kind that a link between switches can cause, and no one host is proven to.
bool points_above_hosts(const Finding& finding);
/// What the traces met, with the links of `findings` marked. Nothing if they met no link.
std::optional<TracedFabric> traced_fabric(const Survey& survey, const Findings& findings);

}  // namespace cm
