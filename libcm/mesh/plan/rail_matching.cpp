#include "mesh/plan/rail_matching.hpp"

#include <algorithm>
#include <numeric>

namespace cm {
namespace {

constexpr std::uint32_t no_rail = UINT32_MAX;

// Counted over all 128 bits, so that one length does for both families.
unsigned whole_prefix_length(const Address& address, unsigned length) {
  return std::min(length + (address.family() == Address::Family::Ipv4 ? 96 : 0), 128U);
}

Gid network_of(Gid gid, unsigned bits) {
  for (std::uint8_t& byte : gid.bytes) {
    byte &= static_cast<std::uint8_t>(0xff00 >> std::min(bits, 8U));
    bits -= std::min(bits, 8U);
  }
  return gid;
}

// Learns the rails from one host after another.
class RailMatcher {
 public:
  /// `keeps_order` is for a host whose devices the user has listed in the order of the rails.
  std::vector<std::uint32_t> match(const control::Opened& host, bool keeps_order) {
    host_ = &host;
    matched_.assign(host.endpoints.size(), no_rail);
    claim_by([&](std::size_t port) { return rail_by_subnet(port); });
    if (!keeps_order || host.endpoints.size() < rails_.size())
      claim_by([&](std::size_t port) { return rail_by_name(port); });
    for (std::size_t port = 0; port < matched_.size(); ++port) {
      if (matched_[port] == no_rail) matched_[port] = rail_by_position(port);
    }
    // A first release takes its ports to be in the roster's order.
    if (host.contacts.front().level == 0) std::ranges::sort(matched_);
    for (std::size_t port = 0; port < matched_.size(); ++port) learn(port);
    return matched_;
  }

  std::vector<std::string> transports() const {
    std::vector<std::string> all;
    all.reserve(rails_.size());
    for (const KnownRail& rail : rails_) all.push_back(rail.transport);
    return all;
  }

 private:
  struct KnownRail {
    std::string transport;
    std::optional<Address> address;  ///< Of its first port.
  };

  std::optional<Address> address_of(std::size_t port) const {
    return Address::parse(host_->endpoints[port].address);
  }

  bool is_free_for(std::size_t port, std::uint32_t rail) const {
    const std::string& transport = host_->endpoints[port].transport;
    return rail != no_rail && std::ranges::count(matched_, rail) == 0 &&
           (transport.empty() || rails_[rail].transport.empty() || rails_[rail].transport == transport);
  }

  // A rail that two ports claim goes to neither.
  void claim_by(const auto& rail_of) {
    std::vector<std::uint32_t> claims(matched_.size(), no_rail);
    for (std::size_t port = 0; port < claims.size(); ++port) {
      if (const std::uint32_t rail = matched_[port] == no_rail ? rail_of(port) : no_rail;
          is_free_for(port, rail))
        claims[port] = rail;
    }
    for (std::size_t port = 0; port < claims.size(); ++port) {
      if (claims[port] != no_rail && std::ranges::count(claims, claims[port]) == 1)
        matched_[port] = claims[port];
    }
  }

  // Nothing if several rails share the subnet.
  std::uint32_t rail_by_subnet(std::size_t port) const {
    const std::optional<Address> address = address_of(port);
    for (const auto& [length, networks] : subnets_) {
      const auto found = address ? networks.find(network_of(address->gid(), length)) : networks.end();
      if (found != networks.end()) return found->second;
    }
    return no_rail;
  }

  std::uint32_t rail_by_name(std::size_t port) const {
    const auto found = names_.find(port_name_of(host_->endpoints[port]));
    if (found == names_.end()) return no_rail;
    return std::ranges::max_element(found->second, {}, [](const auto& entry) { return entry.second; })->first;
  }

  // A host that is short of ports may lack any of them. Addresses are as a rule given out rail by rail.
  std::uint32_t rail_by_position(std::size_t port) {
    std::vector<std::uint32_t> free;
    for (std::uint32_t rail = 0; rail < rails_.size(); ++rail) {
      if (is_free_for(port, rail)) free.push_back(rail);
    }
    if (free.empty()) {
      rails_.push_back({host_->endpoints[port].transport, address_of(port)});
      return static_cast<std::uint32_t>(rails_.size() - 1);
    }
    const std::optional<Address> own = address_of(port);
    if (!own || std::ranges::count(matched_, no_rail) >= std::ssize(free)) return free.front();
    const auto bits_shared = [&](std::uint32_t rail) {
      unsigned bits = 0;
      while (rails_[rail].address && bits < 128 &&
             network_of(own->gid(), bits + 1) == network_of(rails_[rail].address->gid(), bits + 1))
        ++bits;
      return bits;
    };
    return *std::ranges::max_element(free, {}, bits_shared);
  }

  void learn(std::size_t port) {
    const Endpoint& endpoint = host_->endpoints[port];
    const std::uint32_t rail = matched_[port];
    if (rails_[rail].transport.empty()) rails_[rail].transport = endpoint.transport;
    if (!endpoint.device.empty()) ++names_[port_name_of(endpoint)][rail];
    const std::optional<Address> address = address_of(port);
    if (!address || host_->contacts[port].prefix_length == 0) return;
    const unsigned length = whole_prefix_length(*address, host_->contacts[port].prefix_length);
    std::uint32_t& owner =
        subnets_[length].try_emplace(network_of(address->gid(), length), rail).first->second;
    if (owner != rail) owner = no_rail;
  }

  std::vector<KnownRail> rails_;
  std::map<unsigned, std::map<Gid, std::uint32_t>, std::greater<>>
      subnets_;                                                          ///< By prefix length, longest first.
  std::map<std::string, std::map<std::uint32_t, std::uint32_t>> names_;  ///< How often each is on each rail.
  const control::Opened* host_ = nullptr;
  std::vector<std::uint32_t> matched_;
};

}  // namespace

RailMatching match_rails(const MeshOptions& options, const std::vector<control::Opened>& opened) {
  // Hosts with the usual number of ports go first, so that an odd one does not set the pattern.
  std::map<std::size_t, std::size_t> hosts_with;
  for (const control::Opened& host : opened) ++hosts_with[host.contacts.size()];
  std::vector<std::uint32_t> order(opened.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](std::uint32_t host) {
    return std::pair(hosts_with[opened[host].contacts.size()], opened[host].contacts.size());
  });
  RailMatcher matcher;
  RailMatching matching{.rails = std::vector<std::vector<std::uint32_t>>(opened.size())};
  for (const std::uint32_t host : order) {
    const std::vector<Rail>& listed = options.hosts[host].rails;
    const bool lists_devices =
        !listed.empty() && std::ranges::none_of(listed, [](const Rail& rail) { return rail.device.empty(); });
    if (!opened[host].contacts.empty()) matching.rails[host] = matcher.match(opened[host], lists_devices);
  }
  matching.transports = matcher.transports();
  return matching;
}

}  // namespace cm
