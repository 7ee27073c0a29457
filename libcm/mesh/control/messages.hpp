// What the leader and its members say to each other. docs/formats.md has the framing.
//
// `fields` is a message's order on the wire. A later release may append fields and messages, and nothing
// else.
#pragma once

#include <tuple>
#include <variant>

#include "core/address.hpp"
#include "diagnosis/survey.hpp"
#include "mesh/control/beacon_messages.hpp"
#include "mesh/control/group_messages.hpp"
#include "mesh/control/load_messages.hpp"
#include "mesh/control/partition_messages.hpp"
#include "mesh/control/trace_messages.hpp"
#include "mesh/control/watch_messages.hpp"

namespace cm::control {

inline constexpr std::uint32_t version = 1;

/// What a host can do within one version. A host of the first release sends no level, and so has 0.
inline constexpr std::uint32_t own_level = 1;

// A member refuses a pass beyond these bounds.
inline constexpr std::uint32_t most_probes_a_pair = 4096;
constexpr std::uint32_t highest_rate(std::uint32_t level) {
  return level == 0 ? 2000 : 4000;
}

/// Full-size probes stay within 8 Mb/s at the usual MTU, so that a slow port is not taken for a lossy one.
constexpr std::uint32_t highest_probe_rate(const Trial& trial, std::uint32_t level) {
  return trial.full ? highest_rate(0) / 3 : highest_rate(level);
}

struct Heartbeat {
  auto fields() { return std::tie(); }
};

/// An option that all hosts must share, and that the digest does not cover.
struct Term {
  std::string name;
  std::string value;
  auto fields() { return std::tie(name, value); }
};

struct Join {
  std::uint32_t protocol = version;
  std::string run_id;
  std::string host;
  std::uint64_t digest = 0;  ///< Of the options that all hosts must share.
  std::vector<Term> terms;
  auto fields() { return std::tie(protocol, run_id, host, digest, terms); }
};

struct Welcome {
  std::string refusal;  ///< Empty when the host is admitted.
  bool may_retry = false;
  std::uint32_t token = 0;  ///< Marks this run's datagrams.
  auto fields() { return std::tie(refusal, may_retry, token); }
};

/// A bit for each `Carrier` that an endpoint can use.
struct Carriers {
  std::uint32_t bits = 0;
  void add(Carrier carrier) { bits |= 1U << static_cast<unsigned>(carrier); }
  bool has(Carrier carrier) const { return (bits >> static_cast<unsigned>(carrier) & 1) != 0; }
  auto fields() { return std::tie(bits); }
};

/// How to reach one endpoint.
struct Contact {
  std::uint32_t host = 0;
  Carriers carriers;
  std::string address;  ///< Empty on InfiniBand without IPoIB.
  std::string gid;      ///< Only on InfiniBand.
  std::uint16_t lid = 0;
  std::uint32_t qpn = 0;
  std::uint16_t udp_port = 0;
  std::uint16_t rc_port = 0;
  std::uint32_t mtu = 0;
  std::uint32_t udp_mtu = 0;
  std::uint32_t flows = 0;
  std::uint32_t multicast_flows = 0;
  std::uint32_t level = 0;
  std::uint32_t prefix_length = 0;
  std::uint32_t multicast_mtu = 0;  ///< The largest datagram that it can send to its group, and take from it.
  bool needs_no_ipoib = false;      ///< It takes RC calls at its control address too.
  std::uint32_t rate_mbps = 0;      ///< Of its link; 0 if that is not known.
  bool waits_to_join = false;       ///< For a `JoinGroup`.
  std::uint32_t place = 0;  ///< In its own host's `Opened`. The roster may have them in another order.
  std::uint64_t id = 0;     ///< Only in a watch.
  auto fields() {
    return std::tie(host, carriers, address, gid, lid, qpn, udp_port, rc_port, mtu, udp_mtu, flows,
                    multicast_flows, level, prefix_length, multicast_mtu, needs_no_ipoib, rate_mbps,
                    waits_to_join, place, id);
  }
};

// From here on the leader asks and a member answers. Lists with an entry for each endpoint of one host are in
// the order of its rails.

struct Open {
  bool orders_joins = false;  ///< Ports on InfiniBand are to wait for a `JoinGroup`.
  auto fields() { return std::tie(orders_joins); }
};
/// The most spare ports, and the most addresses, that a host tells of.
inline constexpr std::size_t most_extras = 256;
struct Opened {
  std::vector<Contact> contacts;
  std::vector<Endpoint> endpoints;
  Findings findings;
  std::vector<SparePort> spare;
  std::vector<std::string>
      addresses;  ///< All that the host has, so that a second holder of one can be named.
  auto fields() { return std::tie(contacts, endpoints, findings, spare, addresses); }
};

/// The answer to `ListTables`. A port that can be probed has the carrier `Datagram`.
struct Tables {
  Opened opened;
  std::vector<SubnetPlace> places;
  auto fields() { return std::tie(opened, places); }
};

/// These rails now join the multicast group. It is answered with `Opened`, and goes only to a host that
/// waits.
struct JoinGroup {
  std::vector<std::uint32_t> rails;
  auto fields() { return std::tie(rails); }
};

/// Every endpoint of the run. From now on each is known by its position here.
struct Roster {
  std::vector<Contact> contacts;
  auto fields() { return std::tie(contacts); }
};

struct Described {
  Opened opened;
  std::vector<std::uint64_t> opened_ms_ago;  ///< For each port.
  std::vector<SharedEvent> events;           ///< That the host knows of, from an earlier leader.
  auto fields() { return std::tie(opened, opened_ms_ago, events); }
};

/// The hosts of a watch read their lists again at different times, so it says whom its positions stand for.
struct WatchRoster {
  std::vector<std::string> hosts;
  Roster roster;
  auto fields() { return std::tie(hosts, roster); }
};

/// Between an endpoint and these peers, only the first `sent` probes of the pass left the sender.
struct Shortfall {
  std::uint32_t rail = 0;
  Ranges peers;
  std::uint32_t sent = 0;
  auto fields() { return std::tie(rail, peers, sent); }
};
struct Done {
  std::vector<Shortfall> shortfalls;  ///< The peers are receivers.
  auto fields() { return std::tie(shortfalls); }
};

struct Share {
  Ranges to;
  Ranges from;
  auto fields() { return std::tie(to, from); }
};
/// Sends one pass of probes, and is answered with `Done`.
struct Pass {
  std::uint32_t number = 0;
  Trial trial;
  std::uint32_t count = 0;  ///< For each pair.
  std::uint32_t rate = 0;   ///< Datagrams a second from each endpoint.
  bool soak = false;
  std::vector<Share> shares;
  std::uint32_t size = 0;  ///< Of full-size multicast, which must fit every receiver.
  auto fields() {
    return std::tie(number, trial.carrier, trial.tos, trial.sizes, count, rate, soak, shares, trial.full,
                    size, trial.timed, trial.by_flow);
  }
};

/// The peers of one endpoint that something is true of.
struct Peers {
  Ranges senders;
  Ranges receivers;
  auto fields() { return std::tie(senders, receivers); }
};

/// All have sent: what is not there within the grace time is lost.
struct Collect {
  std::uint32_t grace_ms = 0;
  std::uint32_t max_loss_ppm = 0;
  std::vector<Shortfall> shortfalls;  ///< The peers are senders.
  auto fields() { return std::tie(grace_ms, max_loss_ppm, shortfalls); }
};
struct PassResult {
  Carriers carriers;
  Peers doubtful;                 ///< Something was wrong in this pass.
  Peers silent;                   ///< Nothing has arrived in any pass of the trial.
  Peers losing;                   ///< All passes so far amount to more loss than is allowed.
  Peers settled;                  ///< The fault is so plain that more passes would add nothing.
  std::vector<FlowCounts> flows;  ///< In a pass that is `by_flow`, unless this end's own queue overflowed.
  auto fields() { return std::tie(carriers, doubtful, silent, losing, settled, flows); }
};
struct Collected {
  std::vector<PassResult> results;
  auto fields() { return std::tie(results); }
};

struct Summarize {
  std::uint32_t reach = 0;         ///< Give the details of pairs at most this far apart in the roster,
  std::uint32_t most_failing = 0;  ///< and of this many others that fail.
  bool only_news = false;          ///< Leave out the trials that have had no pass since the last summary.
  auto fields() { return std::tie(reach, most_failing, only_news); }
};
struct PairDetail {
  std::uint32_t peer = 0;
  Detail detail;
  auto fields() {
    return std::tie(peer, detail.flow, detail.bad_qps, detail.qps, detail.failure, detail.cause);
  }
};
/// One endpoint's results in one trial.
struct TrialReport {
  std::uint32_t rail = 0;
  Trial trial;
  std::vector<Peers> symptoms;  ///< In the order of `Symptom`.
  std::vector<PairDetail> incoming;
  std::vector<PairDetail> outgoing;
  auto fields() {
    return std::tie(rail, trial.carrier, trial.tos, trial.sizes, symptoms, incoming, outgoing, trial.full,
                    trial.timed);
  }
};
struct CounterRise {
  std::uint32_t rail = 0;
  std::string name;
  std::uint64_t rise = 0;  ///< Since the port was opened.

  auto fields() { return std::tie(rail, name, rise); }
};

struct Summary {
  std::vector<TrialReport> reports;
  Findings findings;
  std::vector<CounterRise> counters;

  auto fields() { return std::tie(reports, findings, counters); }
};

/// The last word, which has no answer.
struct Conclusion {
  Verdict verdict = Verdict::Error;
  auto fields() { return std::tie(verdict); }
};

using Message =
    std::variant<Heartbeat, Join, Welcome, Open, Opened, Roster, Done, Pass, Collect, Collected, Summarize,
                 Summary, Conclusion, JoinGroup, ListTables, Tables, OpenQps, QpsOpened, ProbeQps, QpsProbed,
                 CountProbes, QpsCounted, AskManager, ManagerAnswers, ListenForBeacons, SendBeacons,
                 CollectBeacons, Beacons, OpenLoad, LoadOpened, SendLoad, LoadSent, CountLoad, LoadCounted,
                 TraceFlows, FlowsTraced, HopNames, ReadRoutes, RoutesRead, StreamGroups, TimeJoins,
                 JoinsTimed, OpenGroups, GroupsOpened, SendGroups, GroupsSent, CountGroups, GroupsCounted,
                 SilentSenders, Challenge, Describe, Described, WatchRoster, Mark, Marked, CountBeats,
                 BeatsCounted, Events>;

std::string encode(Message message);
/// Nothing for text that is not a message. Its numbers fit their types, and mean nothing yet.
std::optional<Message> decode(std::string_view text);

}  // namespace cm::control
