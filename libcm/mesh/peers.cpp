#include "mesh/peers.hpp"

namespace cm {

PeerBook::PeerBook(Directory& directory, std::vector<control::Card> cards, bool over_infiniband)
    : directory_(directory), cards_(std::move(cards)), over_infiniband_(over_infiniband) {}

std::vector<std::uint32_t> PeerBook::own_positions() const {
  std::vector<std::uint32_t> positions;
  for (std::uint32_t position = 0; position < size(); ++position) {
    if (cards_[position].host == directory_.self()) positions.push_back(position);
  }
  return positions;
}

const Peer* PeerBook::find(std::uint32_t position) {
  if (position >= size()) return nullptr;
  const auto [entry, added] = peers_.try_emplace(position);
  if (added) entry->second = admit(cards_[position]);
  return entry->second ? &*entry->second : nullptr;
}

std::optional<Peer> PeerBook::admit(const control::Card& card) {
  if (card.host >= directory_.size() || card.host == directory_.self() || card.carriers.bits == 0 ||
      card.flows > most_flows || card.multicast_flows > most_flows) {
    return std::nullopt;
  }
  Peer peer{card, Address::parse(card.address)};
  // No list says which LID a host has, but a LID leads only into the subnet. Elsewhere the GID is an IP
  // address.
  const std::optional<Gid> gid = over_infiniband_ ? Gid::parse(card.gid) : std::nullopt;
  const bool by_lid = gid && !gid->is_multicast() && !gid->is_ipv4() && card.lid < 0xc000;
  const bool allowed = peer.address ? directory_.allows(card.host, *peer.address)
                                    : by_lid && !directory_.control_addresses(card.host).empty();
  if (!allowed) {
    refused_hosts_.insert(card.host);
    return std::nullopt;
  }
  peer.listener = peer.address ? *peer.address : directory_.control_addresses(card.host).front();
  peer.udp = {.gid = peer.listener.gid(), .qpn = card.udp_port};
  peer.datagram = by_lid ? QueueAddress{.gid = *gid, .lid = card.lid, .qpn = card.qpn}
                         : QueueAddress{.gid = peer.listener.gid(), .qpn = card.qpn};
  callers_.insert({peer.listener.gid(), peer.datagram.gid});
  return peer;
}

bool PeerBook::knows_caller(const Address& from, const Gid& gid) {
  const auto known = [&] {
    return callers_.contains(from.gid()) && (gid.is_zero() || callers_.contains(gid));
  };
  for (std::uint32_t position = 0; position < size() && !known(); ++position) find(position);
  return known();
}

}  // namespace cm
