#include "mesh/plan/layout.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "mesh/plan/rail_matching.hpp"

namespace cm {
namespace {

void pair_all(Layout& layout, const IndexSet& all) {
  all.for_each([&](std::uint32_t index) { layout.planned.from(index) = all; });
}

// Each with its neighbours at evenly spread distances, both ways round the ring.
void pair_sample(Layout& layout, std::uint32_t first, std::uint32_t end, std::uint32_t partners) {
  const std::uint32_t size = end - first;
  const std::uint32_t distances = (partners + 1) / 2;
  for (std::uint32_t index = 0; index < size; ++index) {
    for (std::uint32_t step = 0; step < distances; ++step) {
      const std::uint32_t other = (index + 1 + step * ((size - 1) / 2) / distances) % size;
      layout.planned.add(first + index, first + other);
      layout.planned.add(first + other, first + index);
    }
  }
}

SurveyedHost::Choice choice_of(const Host& host) {
  using enum SurveyedHost::Choice;
  return host.rails.empty() ? ByName : host.rails.front().is_all() ? All : Listed;
}

// An absent host still counts towards what was planned, on the rails that most hosts have.
void guess_rails_of_absent_hosts(const MeshOptions& options, RailMatching& matching) {
  matching.transports.resize(std::max<std::size_t>(matching.transports.size(), 1));
  std::vector<std::size_t> hosts_on(matching.transports.size());
  for (const std::vector<std::uint32_t>& rails : matching.rails) {
    for (const std::uint32_t rail : rails) ++hosts_on[rail];
  }
  const std::size_t most = std::ranges::max(hosts_on);
  for (std::size_t host = 0; host < matching.rails.size(); ++host) {
    std::vector<std::uint32_t>& rails = matching.rails[host];
    const Host& listed = options.hosts[host];
    const std::size_t wanted = !rails.empty() ? 0
                               : choice_of(listed) == SurveyedHost::Choice::All
                                   ? most_rails
                                   : std::max<std::size_t>(listed.rails.size(), 1);
    for (std::uint32_t rail = 0; rail < hosts_on.size() && rails.size() < wanted; ++rail) {
      if (2 * hosts_on[rail] >= most) rails.push_back(rail);
    }
  }
}

void add_endpoint(Layout& layout, const Host& listed, std::uint32_t host, const control::Opened& opened,
                  std::uint32_t place) {
  const bool present = !opened.contacts.empty();
  Endpoint endpoint = present ? opened.endpoints[place] : Endpoint{};
  endpoint.host = listed.name;
  endpoint.name = present ? endpoint_name(listed.name, opened.endpoints, place) : listed.name;
  endpoint.labels = listed.labels;
  endpoint.counters = {};
  endpoint.send_gbps = endpoint.receive_gbps = std::nullopt;
  if (present) layout.positions[host][place] = static_cast<std::uint32_t>(layout.contacts.size());
  control::Contact& contact =
      layout.contacts.emplace_back(present ? opened.contacts[place] : control::Contact{});
  contact.host = host;
  contact.place = place;
  if (contact.carriers.has(Carrier::Multicast))
    layout.multicast_size = std::min(layout.multicast_size, contact.multicast_mtu);
  layout.endpoints.push_back({std::move(endpoint), 0, present, contact.flows, contact.multicast_flows,
                              contact.prefix_length, contact.mtu});
}

void plan_pairs(Layout& layout, const Pairing& pairing) {
  const auto size = static_cast<std::uint32_t>(layout.endpoints.size());
  layout.planned = PairSet(size);
  std::map<std::uint32_t, IndexSet> networks;
  std::map<std::uint32_t, IndexSet> of_host;
  for (std::uint32_t index = 0; index < size; ++index) {
    const SurveyedEndpoint& surveyed = layout.endpoints[index];
    networks[pairing.mode == Pairing::Mode::All ? surveyed.transport : surveyed.rail].add(index);
    of_host[layout.contacts[index].host].add(index);
  }
  for (const auto& [number, members] : networks) {
    const bool sampled = pairing.mode == Pairing::Mode::Sample && pairing.sample + 1 < members.size();
    sampled ? pair_sample(layout, members.ranges().front(), members.ranges().back(), pairing.sample)
            : pair_all(layout, members);
  }
  // Traffic within a host need not touch the fabric.
  for (std::uint32_t index = 0; index < size; ++index)
    layout.planned.from(index) -= of_host[layout.contacts[index].host];
}

}  // namespace

std::string endpoint_name(const std::string& host, std::span<const Endpoint> ports, std::size_t place) {
  if (ports.size() == 1) return host;
  const Endpoint& own = ports[place];
  if (std::ranges::count(ports, own.device, &Endpoint::device) == 1 && !own.device.empty())
    return fmt::format("{}/{}", host, own.device);
  return own.address.empty() ? fmt::format("{}/{}:{}", host, own.device, own.port.value_or(1))
                             : fmt::format("{}/{}", host, own.address);
}

Layout lay_out(const MeshOptions& options, const std::vector<control::Opened>& opened) {
  RailMatching matching = match_rails(options, opened);
  guess_rails_of_absent_hosts(options, matching);
  std::vector<std::vector<std::pair<std::uint32_t, std::uint32_t>>> by_rail(matching.transports.size());
  Layout layout;
  std::size_t size = 0;
  for (std::uint32_t host = 0; host < opened.size(); ++host) {
    layout.positions.emplace_back(opened[host].contacts.size());
    for (std::uint32_t place = 0; place < matching.rails[host].size(); ++place, ++size)
      by_rail[matching.rails[host][place]].emplace_back(host, place);
  }
  if (size > most_endpoints) {
    fail(error(cause::bad_argument,
               fmt::format("The hosts have {} endpoints, and the limit is {}.", size, most_endpoints),
               "Check one rail at a time, with --rails."));
  }
  for (std::uint32_t rail = 0; rail < by_rail.size(); ++rail) {
    const auto first_alike = std::ranges::find(matching.transports, matching.transports[rail]);
    for (const auto& [host, place] : by_rail[rail]) {
      add_endpoint(layout, options.hosts[host], host, opened[host], place);
      layout.endpoints.back().rail = rail;
      layout.endpoints.back().endpoint.rail = rail + 1;
      layout.endpoints.back().transport =
          static_cast<std::uint32_t>(first_alike - matching.transports.begin());
    }
  }
  for (std::uint32_t host = 0; host < opened.size(); ++host) {
    if (opened[host].contacts.empty()) continue;
    layout.hosts.push_back({options.hosts[host].name, choice_of(options.hosts[host]), layout.positions[host],
                            opened[host].spare, opened[host].addresses});
  }
  plan_pairs(layout, options.pairing);
  return layout;
}

}  // namespace cm
