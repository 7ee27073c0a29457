#include "mesh/plan/partition_pairs.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace cm {
namespace {

using Ports = std::vector<std::uint32_t>;

Ports those_of(Ports ports, const auto& suits) {
  std::erase_if(ports, [&](std::uint32_t port) { return !suits(port); });
  return ports;
}

Ports concatenated(Ports first, const Ports& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// Ports to choose peers from. A chooser gets none of its own kind, and successive ones get different peers.
class PeerPool {
 public:
  using KindOf = std::function<std::uint32_t(std::uint32_t port)>;

  /// `salt` makes partitions with the same members try different pairs.
  PeerPool(Ports ports, KindOf kind_of, std::uint32_t salt)
      : ports_(std::move(ports)), kind_of_(std::move(kind_of)), salt_(salt) {
    std::ranges::stable_sort(ports_, {}, kind_of_);
  }

  /// Visits up to `count` peers, evenly spread. Returns how many there were to choose from.
  std::uint64_t choose(std::uint32_t chooser, std::uint64_t count, const auto& visit) {
    const auto own = std::ranges::equal_range(ports_, kind_of_(chooser), {}, kind_of_);
    const auto before = static_cast<std::uint64_t>(own.begin() - ports_.begin());
    const std::uint64_t others = ports_.size() - own.size();
    count = std::min(count, others);
    for (std::uint64_t step = 0; step < count; ++step) {
      // Each port's first peer is the next one, so that no part of a partition can be cut off unseen.
      const std::uint64_t offset = step == 0 ? 0 : step * others / count + salt_ % (others / count);
      const std::uint64_t at = (turn_ + offset) % others;
      visit(ports_[at < before ? at : at + own.size()]);
    }
    ++turn_;
    return others;
  }

 private:
  Ports ports_;
  KindOf kind_of_;
  std::uint32_t salt_;
  std::uint64_t turn_ = 0;
};

class PartitionPairing {
 public:
  PartitionPairing(PartitionSurvey& survey, std::uint32_t peers) : survey_(survey), peers_(peers) {
    for (std::uint32_t port = 0; port < survey.ports.size(); ++port) {
      if (survey.ports[port].is_active && survey.ports[port].tenant) labelled_[rail_of(port)].push_back(port);
    }
  }

  void pair(std::uint16_t number, SurveyedPartition& partition) {
    partition_ = &partition;
    salt_ = number * 7U;
    std::map<RailId, Members> rails;
    std::map<std::uint32_t, Members> subnets;
    for (const auto& [ports, list] :
         {std::pair(&partition.full, &Members::full), std::pair(&partition.limited, &Members::limited)}) {
      for (const std::uint32_t port : *ports) {
        (rails[rail_of(port)].*list).push_back(port);
        (subnets[survey_.ports[port].subnet].*list).push_back(port);
      }
    }
    for (const auto& [rail, members] : rails) {
      pair_members(members);
      pair_tenants(members);
      pair_with_outsiders(members, labelled_[rail]);
    }
    // Rails may be cabled to one another, and a leak between two of them is as bad as any.
    if (rails.size() > subnets.size()) {
      for (const auto& [subnet, members] : subnets) pair_tenants(members);
    }
    const auto ends = [](const ProbedPair& pair) { return std::pair(pair.from, pair.to); };
    std::ranges::sort(partition.pairs, {}, ends);
    partition.pairs.erase(std::ranges::unique(partition.pairs, {}, ends).begin(), partition.pairs.end());
    partition.pairs.shrink_to_fit();
    earlier_pairs_ += partition.pairs.size();
  }

 private:
  using RailId = std::pair<std::uint32_t, std::uint32_t>;
  struct Members {
    Ports full;
    Ports limited;
    Ports all() const { return concatenated(full, limited); }
  };

  RailId rail_of(std::uint32_t port) const { return {survey_.ports[port].subnet, survey_.ports[port].rail}; }
  std::uint64_t peers_among(std::size_t ports) const {
    return ports <= most_ports_paired_fully ? ports : peers_;
  }
  PeerPool any_of(const Ports& ports) const { return {ports, std::identity(), salt_}; }
  PeerPool tenants_of(const Ports& ports) const {
    return {labelled(ports), [this](std::uint32_t port) { return *survey_.ports[port].tenant; }, salt_};
  }
  Ports labelled(const Ports& ports) const {
    return those_of(ports, [&](std::uint32_t port) { return survey_.ports[port].tenant.has_value(); });
  }

  void add(std::uint32_t from, std::uint32_t to, Expectation expectation) {
    // A pair may be chosen from both of its ends.
    if (earlier_pairs_ + partition_->pairs.size() / 2 > most_partition_pairs) {
      fail(error(cause::bad_argument,
                 fmt::format("The partitions have more than {} pairs to probe.", most_partition_pairs),
                 "Lower --peers, or check one rail or one part of the hosts at a time."));
    }
    if (rail_of(from) == rail_of(to)) {
      partition_->pairs.push_back({from, to, expectation});
    } else if (!is_barred(expectation)) {
      partition_->pairs.push_back({from, to, Expectation::MayTalk});
    }
  }

  // Returns the number of choices.
  std::uint64_t pair_both_ways(const Ports& choosers, PeerPool pool, std::uint64_t count,
                               Expectation expectation) {
    std::uint64_t choices = 0;
    for (const std::uint32_t port : choosers) {
      choices += pool.choose(port, count, [&](std::uint32_t peer) {
        add(port, peer, expectation);
        add(peer, port, expectation);
      });
    }
    return choices;
  }

  void pair_members(const Members& members) {
    const auto& [full, limited] = members;
    const std::uint64_t count = peers_among(full.size() + limited.size());
    partition_->possible_talking += pair_both_ways(full, any_of(full), count, Expectation::Talks) +
                                    2 * pair_both_ways(limited, any_of(full), count, Expectation::Talks);
    partition_->possible_barred += pair_both_ways(limited, any_of(limited), count, Expectation::BothLimited);
  }

  // Every port that the tables let reach another tenant does so, and every limited one tries to.
  void pair_tenants(const Members& members) {
    const Ports all = members.all();
    const Ports limited = labelled(members.limited);
    const std::uint64_t count = peers_among(all.size());
    pair_both_ways(labelled(members.full), tenants_of(all), count, Expectation::Talks);
    pair_both_ways(limited, tenants_of(members.full), count, Expectation::Talks);
    pair_both_ways(limited, tenants_of(limited), count, Expectation::BothLimited);
  }

  void pair_with_outsiders(const Members& members, const Ports& on_rail) {
    const Ports senders = labelled(members.all());
    IndexSet inside;
    for (const std::uint32_t port : senders) inside.add(port);
    PeerPool outsiders = tenants_of(those_of(on_rail, [&](std::uint32_t port) {
      return !inside.has(port) && !survey_.fabric.endpoints[port].endpoint.pkeys.empty();
    }));
    for (const std::uint32_t port : senders) {
      partition_->possible_barred += outsiders.choose(
          port, peers_among(on_rail.size()), [&](std::uint32_t to) { add(port, to, Expectation::Outsider); });
    }
  }

  const PartitionSurvey& survey_;
  const std::uint32_t peers_;
  std::map<RailId, Ports> labelled_;
  SurveyedPartition* partition_ = nullptr;
  std::uint32_t salt_ = 0;
  std::uint64_t earlier_pairs_ = 0;
};

}  // namespace

std::vector<PartitionPort> place_ports(const Layout& layout, std::span<const control::SubnetPlace> places,
                                       const std::string& label) {
  std::vector<PartitionPort> ports(places.size());
  std::map<std::string, std::uint32_t> tenants;
  std::map<std::pair<Gid, std::uint16_t>, Ports> by_prefix_and_manager;
  for (std::uint32_t index = 0; index < ports.size(); ++index) {
    const control::Contact& contact = layout.contacts[index];
    const auto& labels = layout.endpoints[index].endpoint.labels;
    if (const auto value = labels.find(label); value != labels.end())
      ports[index].tenant = tenants.try_emplace(value->second, tenants.size()).first->second;
    const std::optional<Gid> gid = Gid::parse(contact.gid);
    if (!gid || !contact.carriers.has(Carrier::Datagram)) continue;
    ports[index].is_active = true;
    ports[index].guid = gid->guid();
    ports[index].is_manager = contact.lid == places[index].manager_lid;
    by_prefix_and_manager[{gid->with_guid(0), places[index].manager_lid}].push_back(index);
  }
  // Separate rails often keep the default prefix, and give their managers one LID. Then other LIDs repeat
  // too.
  std::uint32_t subnets = 0;
  for (const auto& [key, members] : by_prefix_and_manager) {
    std::set<std::uint32_t> hosts;
    std::set<std::uint16_t> lids;
    for (const std::uint32_t index : members) {
      hosts.insert(layout.contacts[index].host);
      lids.insert(layout.contacts[index].lid);
    }
    for (const std::uint32_t index : members) {
      const std::uint32_t rail = hosts.size() < members.size() ? layout.endpoints[index].rail : 0;
      ports[index].rail = rail;
      ports[index].subnet = subnets + (lids.size() < members.size() ? rail : 0);
    }
    subnets += most_rails;
  }
  return ports;
}

void pair_partitions(PartitionSurvey& survey, std::uint32_t peers) {
  for (std::uint32_t port = 0; port < survey.ports.size(); ++port) {
    if (!survey.ports[port].is_active) continue;
    std::map<std::uint16_t, bool> is_full;
    for (const Pkey pkey : survey.fabric.endpoints[port].endpoint.pkeys) {
      if (pkey.is_valid()) is_full[pkey.partition()] |= pkey.is_full_member();
    }
    for (const auto& [number, full] : is_full)
      (full ? survey.partitions[number].full : survey.partitions[number].limited).push_back(port);
  }
  PartitionPairing pairing(survey, peers);
  for (auto& [number, partition] : survey.partitions) pairing.pair(number, partition);
}

}  // namespace cm
