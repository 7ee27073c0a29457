// The rules for ports that are sound, yet silent: their cables, addresses or routes lead somewhere else.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/address.hpp"
#include "core/cause.hpp"
#include "core/text.hpp"
#include "diagnosis/by_value.hpp"
#include "diagnosis/inquest.hpp"
#include "diagnosis/settings.hpp"

namespace cm {
namespace {

const TrialResult* plainest_trial(const Inquest& inquest) {
  return inquest.unicast != nullptr ? inquest.unicast : inquest.udp;
}

void explain_pairs_of(Inquest& inquest, const IndexSet& ports) {
  const IndexSet all = IndexSet::from_ranges({0, inquest.size}, inquest.size);
  for (std::uint32_t from = 0; from < inquest.size; ++from)
    inquest.explained.from(from) |= ports.has(from) ? all : ports;
}

// Where a port's cable leads, if that is not to its own rail.
struct Detour {
  std::optional<std::uint32_t> rail;  ///< Nothing for interfaces that are not under test.
  std::string reached;                ///< As "node1/rxe1 and node3/rxe1".
  Members witnesses;
  bool is_certain = false;  ///< It needs no witness.
};

class WiringInquest {
 public:
  WiringInquest(Inquest& inquest, const TrialResult& result) : inquest_(inquest), survey_(inquest.survey) {
    std::vector<IndexSet> rails;
    for (std::uint32_t index = 0; index < inquest.size; ++index) {
      rails.resize(std::max<std::size_t>(rails.size(), rail_of(index) + 1));
      rails[rail_of(index)].add(index);
    }
    const PairSet tested = result.tested - result.tested.between(rails) - inquest.explained;
    silent_ = mostly_silent(result[Symptom::Blocked] & tested, tested);
    for (const HeardBeacon& beacon : survey_.wiring.beacons) {
      if (!beacon.addressee) broadcasts_[beacon.sender].push_back(&beacon);
      if (beacon.addressee && rail_of(beacon.sender) == rail_of(*beacon.addressee))
        arrivals_[*beacon.addressee].push_back(&beacon);
    }
  }

  void run() {
    silent_.for_each([&](std::uint32_t port) {
      if (std::optional<Detour> detour = detour_of(port)) detours_[port] = std::move(*detour);
    });
    // What a miswired port sends comes in by the wrong way through no fault of the receiver.
    for (auto& [port, arrivals] : arrivals_)
      std::erase_if(arrivals, [&](const HeardBeacon* beacon) { return detours_.contains(beacon->sender); });
    const IndexSet shadowed = shadowed_ports();
    for (std::uint32_t from = 0; from < inquest_.size; ++from) inquest_.explained.from(from) |= shadowed;
    silent_.for_each([&](std::uint32_t port) {
      const HeardBeacon* stray = detours_.contains(port) || shadowed.has(port) ? nullptr : sole_way_in(port);
      if (stray != nullptr && hosts_reached(port).contains(own_wire(port))) report_wrong_way_in(port, *stray);
    });
    report_detours();
    explain_pairs_of(inquest_, explained_);
  }

 private:
  /// A rail, or else the name of an interface that is not under test.
  using Wire = std::pair<std::optional<std::uint32_t>, std::string>;

  std::uint32_t rail_of(std::uint32_t port) const { return survey_.endpoints[port].rail; }
  const Endpoint& endpoint(std::uint32_t port) const { return survey_.endpoints[port].endpoint; }
  Wire own_wire(std::uint32_t port) const { return {rail_of(port), ""}; }

  std::map<Wire, std::vector<const HeardBeacon*>> hosts_reached(std::uint32_t port) {
    std::map<Wire, std::vector<const HeardBeacon*>> reached;
    for (const HeardBeacon* beacon : broadcasts_[port])
      reached[beacon->endpoint ? own_wire(*beacon->endpoint) : Wire({}, beacon->netdev)].push_back(beacon);
    return reached;
  }

  // A miswired port may answer ARP for its host's port on the rail that it reaches, and so take its traffic.
  IndexSet shadowed_ports() const {
    IndexSet shadowed;
    for (const SurveyedHost& host : survey_.hosts) {
      for (const std::uint32_t miswired : host.endpoints) {
        const auto detour = detours_.find(miswired);
        if (detour == detours_.end()) continue;
        for (const std::uint32_t port : host.endpoints) {
          if (detour->second.rail == rail_of(port)) shadowed.add(port);
        }
      }
    }
    return shadowed;
  }

  // A beacon that came in by another interface, if all that were sent to the port did.
  const HeardBeacon* sole_way_in(std::uint32_t port) {
    const std::vector<const HeardBeacon*>& arrivals = arrivals_[port];
    const bool some_came_right =
        std::ranges::any_of(arrivals, [&](const HeardBeacon* beacon) { return beacon->endpoint == port; });
    return arrivals.empty() || some_came_right ? nullptr : arrivals.front();
  }

  std::optional<Detour> detour_of(std::uint32_t port) {
    auto reached = hosts_reached(port);
    if (!reached.empty()) {
      const auto most =
          std::ranges::max_element(reached, {}, [](const auto& entry) { return entry.second.size(); });
      if (most->second.size() == reached[own_wire(port)].size()) return std::nullopt;
      Detour detour{.rail = most->first.first, .is_certain = !most->first.first};
      std::vector<std::string> names;
      for (const HeardBeacon* beacon : most->second) {
        names.push_back(beacon->endpoint ? endpoint(*beacon->endpoint).name
                                         : beacon->host + '/' + beacon->netdev);
        if (beacon->endpoint) detour.witnesses.push_back(*beacon->endpoint);
      }
      detour.reached = list_of(names, 2);
      return detour;
    }
    // A routed link has no other host on it.
    if (const auto crossed = survey_.wiring.crossed_gateways.find(port);
        crossed != survey_.wiring.crossed_gateways.end())
      return Detour{rail_of(crossed->second), "the gateway of " + endpoint(crossed->second).name, {}, true};
    const HeardBeacon* stray = sole_way_in(port);
    const HeardBeacon* in_return =
        stray != nullptr && stray->endpoint ? sole_way_in(*stray->endpoint) : nullptr;
    if (in_return != nullptr && in_return->endpoint == port)
      return Detour{rail_of(*stray->endpoint),
                    "the router port that is meant for " + endpoint(*stray->endpoint).name,
                    {},
                    true};
    return detour_by_switch(port);
  }

  // With no IP on the port, its switch or its subnet prefix may still be those of another rail alone.
  std::optional<Detour> detour_by_switch(std::uint32_t port) const {
    const auto prefix_of = [](const Endpoint& one) {
      const std::optional<Gid> gid = is_on_infiniband(one) ? Gid::parse(one.gid) : std::nullopt;
      return gid ? "the subnet " + gid->with_guid(0).text() : "";
    };
    const auto switch_of = [](const Endpoint& one) {
      return one.far_end.name.empty() ? "" : "the switch " + one.far_end.name;
    };
    for (const auto place_of : {+prefix_of, +switch_of}) {
      const std::string place = place_of(endpoint(port));
      std::map<std::uint32_t, Members> neighbours;
      for (std::uint32_t other = 0;
           other < inquest_.size && !place.empty() && silent_.size() <= most_beacon_ports; ++other) {
        if (!silent_.has(other) && place_of(endpoint(other)) == place)
          neighbours[rail_of(other)].push_back(other);
      }
      if (neighbours.size() != 1 || neighbours.contains(rail_of(port))) continue;
      return Detour{
          neighbours.begin()->first,
          fmt::format("{}, as {}", place, list_of(names_of(survey_, neighbours.begin()->second), 2))};
    }
    return std::nullopt;
  }

  // Two hosts that are cabled crosswise look alike from both ends.
  bool is_proven(const Detour& detour) const {
    return detour.is_certain || std::ranges::any_of(detour.witnesses, [&](std::uint32_t witness) {
             return !detours_.contains(witness);
           });
  }

  std::string with_interface(std::uint32_t port) const {
    const Endpoint& own = endpoint(port);
    return own.netdev.empty() || own.netdev == own.device ? own.name
                                                          : fmt::format("{} ({})", own.name, own.netdev);
  }

  // The port whose cable this one has, and that has this one's. One of the same host is likeliest.
  std::optional<std::uint32_t> partner_of(std::uint32_t port) const {
    std::optional<std::uint32_t> partner;
    for (const auto& [other, detour] : detours_) {
      if (explained_.has(other) || detour.rail != rail_of(port) || detours_.at(port).rail != rail_of(other))
        continue;
      if (endpoint(other).host == endpoint(port).host) return other;
      partner = partner.value_or(other);
    }
    return partner;
  }

  void report_detours() {
    std::optional<std::size_t> doubtful;
    for (const auto& [port, detour] : detours_) {
      if (explained_.has(port)) continue;
      const std::optional<std::uint32_t> partner = partner_of(port);
      const Members ports = partner ? Members{port, *partner} : Members{port};
      std::string message;
      for (const std::uint32_t each : ports) {
        explained_.add(each);
        message += fmt::format("{}{} reaches {}, and not its own rail.", message.empty() ? "" : " ",
                               endpoint(each).name, detours_.at(each).reached);
      }
      Draft finding =
          error(cause::miswired, message,
                partner ? fmt::format("Swap the cables of {} and {}.", with_interface(port),
                                      with_interface(*partner))
                        : advice_for(cause::miswired, is_on_infiniband(endpoint(port)) ? Transport::InfiniBand
                                                                                       : Transport::Roce))
              .on_ports(culprits_of(survey_, ports));
      const bool is_mirrored = !is_proven(detour) && !detour.witnesses.empty();
      if (!is_proven(detour)) finding.confidence = Confidence::Likely;
      if (is_mirrored && doubtful) {
        widen(inquest_.findings[*doubtful], finding);
        continue;
      }
      if (is_mirrored) doubtful = inquest_.findings.size();
      inquest_.findings.push_back(std::move(finding));
    }
  }

  static void widen(Finding& known, const Finding& more) {
    constexpr std::string_view doubt =
        " Seen from the other end it looks the same, so the fault may be there: a third host would tell.";
    if (!known.message.ends_with(doubt)) known.message += doubt;
    std::ranges::copy(more.endpoints, std::back_inserter(known.endpoints));
    for (const std::string& host : more.hosts) {
      if (std::ranges::count(known.hosts, host) == 0) known.hosts.push_back(host);
    }
  }

  void report_wrong_way_in(std::uint32_t port, const HeardBeacon& stray) {
    explained_.add(port);
    inquest_.findings.push_back(
        error(
            cause::overlapping_subnets,
            fmt::format("What is sent to {} comes in by {}, though its own cable is right. RDMA drops that.",
                        with_interface(port), stray.netdev),
            "Another interface has answered ARP for its address. Set arp_ignore=1 and arp_announce=2, or "
            "give each rail a VLAN "
            "of its own. Then flush the other hosts' neighbour tables.")
            .with("netdev", endpoint(port).netdev)
            .with("other_netdev", stray.netdev)
            .on_ports(culprits_of(survey_, Members{port})));
  }

  Inquest& inquest_;
  const Survey& survey_;
  IndexSet silent_;
  IndexSet explained_;
  std::map<std::uint32_t, std::vector<const HeardBeacon*>> broadcasts_;  ///< By sender.
  std::map<std::uint32_t, std::vector<const HeardBeacon*>> arrivals_;    ///< By addressee.
  std::map<std::uint32_t, Detour> detours_;
};

}  // namespace

IndexSet mostly_silent(const PairSet& silent, const PairSet& tested) {
  IndexSet ports;
  if (silent.empty()) return ports;
  const auto add_rows = [&](const PairSet& some, const PairSet& all) {
    for (std::uint32_t port = 0; port < all.endpoints(); ++port) {
      if (!some.from(port).empty() && 2 * some.from(port).size() >= all.from(port).size()) ports.add(port);
    }
  };
  add_rows(silent, tested);
  add_rows(silent.reversed(), tested.reversed());
  return ports;
}

// Two entries of the list may be one machine, and then nothing is wrong. So it takes a symptom.
void find_duplicate_addresses(Inquest& inquest) {
  const Survey& survey = inquest.survey;
  const TrialResult* result = plainest_trial(inquest);
  if (result == nullptr || (*result)[Symptom::Blocked].empty()) return;
  const PairSet troubled = (*result)[Symptom::Blocked] | (*result)[Symptom::Blocked].reversed();
  std::map<std::string_view, Members> ports;
  for (std::uint32_t index = 0; index < inquest.size; ++index) {
    const std::string& text = survey.endpoints[index].endpoint.address;
    const std::optional<Address> address = Address::parse(text);
    // A port that never opened may only have been asked for that address.
    if (address && !address->is_loopback() && !address->gid().is_link_local() &&
        !result->tested.from(index).empty())
      ports[text].push_back(index);
  }
  std::map<std::string_view, std::vector<std::string>> holders;
  for (const SurveyedHost& host : survey.hosts) {
    for (const std::string& address : std::set(host.addresses.begin(), host.addresses.end())) {
      if (const auto found = ports.find(address); found != ports.end())
        holders[found->first].push_back(host.name);
    }
  }
  IndexSet explained;
  for (const auto& [address, members] : ports) {
    Culprits culprits = culprits_of(survey, members);
    std::vector<std::string> places = culprits.endpoints;
    const std::set<std::string> owners(culprits.hosts.begin(), culprits.hosts.end());
    for (const std::string& host : holders[address]) {
      if (owners.contains(host)) continue;
      culprits.hosts.push_back(host);
      places.push_back(host);
    }
    if (places.size() < 2 ||
        std::ranges::all_of(members, [&](std::uint32_t port) { return troubled.from(port).empty(); }))
      continue;
    for (const std::uint32_t port : members) explained.add(port);
    inquest.findings.push_back(error(cause::duplicate_address,
                                     fmt::format("{} have the same address, {}.", list_of(places), address),
                                     advice_for(cause::duplicate_address))
                                   .with("address", std::string(address))
                                   .on_ports(std::move(culprits)));
  }
  explain_pairs_of(inquest, explained);
}

void find_miswiring(Inquest& inquest) {
  const TrialResult* result = plainest_trial(inquest);
  if (result == nullptr || (*result)[Symptom::Blocked].empty()) return;
  // A host has said itself that its routes end too soon.
  std::set<std::string_view> short_of_hops;
  for (const Finding& finding : inquest.survey.host_findings) {
    if (finding.cause == cause::ttl_too_low)
      short_of_hops.insert(finding.endpoints.begin(), finding.endpoints.end());
  }
  for (std::uint32_t port = 0; port < inquest.size; ++port) {
    if (short_of_hops.contains(inquest.survey.endpoints[port].endpoint.name))
      inquest.explained.from(port) |= (*result)[Symptom::Blocked].from(port);
  }
  WiringInquest(inquest, *result).run();
}

void find_parted_rails(Inquest& inquest) {
  const TrialResult* result = plainest_trial(inquest);
  if (result == nullptr || inquest.survey.rails_are_apart) return;
  std::map<std::uint32_t, IndexSet> by_rail;
  for (std::uint32_t index = 0; index < inquest.size; ++index)
    by_rail[inquest.survey.endpoints[index].rail].add(index);
  std::vector<IndexSet> rails;
  rails.reserve(by_rail.size());
  for (auto& [rail, members] : by_rail) rails.push_back(std::move(members));
  const PairSet crossing = result->tested.between(rails);
  const PairSet passing = result->tested - (*result)[Symptom::Blocked];
  if (crossing.empty() || passing.empty() || !(passing & crossing).empty()) return;
  inquest.findings.push_back(
      error(cause::peer_unreachable,
            "Nothing gets from one rail to another, though traffic passes within them.",
            "If the rails are meant to be apart, leave out --pairs all. If not, check the links between "
            "their switches, and that "
            "each port has a route of its own to the other rails.")
          .with("pairs_affected", crossing.size())
          .with("pairs_tested", result->tested.size()));
  inquest.explained = std::move(inquest.explained) | crossing;
}

}  // namespace cm
