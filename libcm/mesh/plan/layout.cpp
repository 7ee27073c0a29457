#include "mesh/plan/layout.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace cm {
namespace {

std::string endpoint_name(const Host& host, const control::Opened& opened, std::uint32_t rail) {
  if (opened.endpoints.size() == 1) return host.name;
  const Endpoint& own = opened.endpoints[rail];
  const auto on_device = std::count_if(opened.endpoints.begin(), opened.endpoints.end(),
                                       [&](const Endpoint& other) { return other.device == own.device; });
  if (on_device == 1 && !own.device.empty()) return fmt::format("{}/{}", host.name, own.device);
  return own.address.empty() ? fmt::format("{}/{}:{}", host.name, own.device, own.port.value_or(1))
                             : fmt::format("{}/{}", host.name, own.address);
}

void pair_all(Layout& layout, std::uint32_t first, std::uint32_t end) {
  const IndexSet all = IndexSet::from_ranges({first, end}, end);
  for (std::uint32_t index = first; index < end; ++index) layout.planned.from(index) = all;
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

}  // namespace

Layout lay_out(const MeshOptions& options, const std::vector<control::Opened>& opened) {
  std::size_t rails = 1;
  for (const control::Opened& host : opened) rails = std::max(rails, host.contacts.size());
  // An absent host still counts towards what was planned.
  const auto rails_of = [&](std::uint32_t host) {
    const std::vector<Rail>& listed = options.hosts[host].rails;
    if (!opened[host].contacts.empty()) return opened[host].contacts.size();
    return !listed.empty() && listed.front().is_all() ? rails : std::max<std::size_t>(listed.size(), 1);
  };

  Layout layout{.positions = std::vector<std::vector<std::uint32_t>>(opened.size())};
  std::vector<std::vector<std::uint32_t>> of_host(opened.size());
  std::vector<std::uint32_t> rail_ends;
  for (std::uint32_t rail = 0; rail < rails; ++rail) {
    for (std::uint32_t host = 0; host < opened.size(); ++host) {
      if (rail >= rails_of(host)) continue;
      const bool present = !opened[host].contacts.empty();
      const auto position = static_cast<std::uint32_t>(layout.contacts.size());
      Endpoint endpoint = present ? opened[host].endpoints[rail] : Endpoint{};
      endpoint.host = options.hosts[host].name;
      endpoint.name = present ? endpoint_name(options.hosts[host], opened[host], rail) : endpoint.host;
      endpoint.labels = options.hosts[host].labels;
      control::Contact& contact =
          layout.contacts.emplace_back(present ? opened[host].contacts[rail] : control::Contact{});
      contact.host = host;
      if (contact.carriers.has(Carrier::Multicast))
        layout.multicast_size = std::min(layout.multicast_size, contact.multicast_mtu);
      layout.endpoints.push_back({std::move(endpoint), rail, present, contact.flows, contact.multicast_flows,
                                  contact.prefix_length, contact.mtu});
      of_host[host].push_back(position);
      if (present) layout.positions[host].push_back(position);
    }
    rail_ends.push_back(static_cast<std::uint32_t>(layout.contacts.size()));
  }
  const std::uint32_t size = rail_ends.back();
  if (size > most_endpoints) {
    fail(error(cause::bad_argument,
               fmt::format("The hosts have {} endpoints, and the limit is {}.", size, most_endpoints),
               "Check one rail at a time, with --rails."));
  }

  layout.planned = PairSet(size);
  const Pairing& pairing = options.pairing;
  if (pairing.mode == Pairing::Mode::All) rail_ends = {size};
  std::uint32_t first = 0;
  for (const std::uint32_t end : rail_ends) {
    const bool sampled = pairing.mode == Pairing::Mode::Sample && pairing.sample + 1 < end - first;
    sampled ? pair_sample(layout, first, end, pairing.sample) : pair_all(layout, first, end);
    first = end;
  }
  // Traffic within a host need not touch the fabric.
  for (const std::vector<std::uint32_t>& positions : of_host) {
    for (const std::uint32_t from : positions) {
      for (const std::uint32_t to : positions) layout.planned.from(from).remove(to);
    }
  }
  return layout;
}

}  // namespace cm
