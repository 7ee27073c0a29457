#include "mesh/member/peers.hpp"

namespace cm {

PeerBook::PeerBook(Directory& directory, const std::vector<control::Contact>& contacts, bool over_infiniband)
    : directory_(directory), contacts_(contacts), over_infiniband_(over_infiniband) {}

const Peer* PeerBook::find(std::uint32_t position) {
  const Peer* peer = look_up(position);
  if (peer == nullptr && refused_.contains(position)) refused_hosts_.insert(contacts_[position].host);
  return peer;
}

const Peer* PeerBook::look_up(std::uint32_t position) {
  if (position >= size()) return nullptr;
  const auto [entry, added] = peers_.try_emplace(position);
  if (added) entry->second = admit(contacts_[position]);
  return entry->second ? &*entry->second : nullptr;
}

std::optional<Peer> PeerBook::admit(const control::Contact& contact) {
  if (contact.host >= directory_.size() || contact.host == directory_.self() || contact.carriers.bits == 0 ||
      contact.flows > most_flows || contact.multicast_flows > most_flows) {
    return std::nullopt;
  }
  Peer peer{contact, Address::parse(contact.address)};
  // No list says which LID a host has, but a LID leads only into the subnet. Elsewhere the GID is an IP
  // address.
  const std::optional<Gid> gid = over_infiniband_ ? Gid::parse(contact.gid) : std::nullopt;
  const bool by_lid = gid && !gid->is_multicast() && !gid->is_ipv4() && contact.lid < 0xc000;
  if (by_lid && contact.needs_no_ipoib) {
    for (const Address& control : directory_.control_addresses(contact.host)) {
      if (!peer.control) peer.control = control;
      callers_.insert(control.gid());
    }
    // A host without IPoIB has no subnet by which to allow the address.
    if (peer.address && !directory_.allows(contact.host, *peer.address)) peer.address.reset();
  }
  const bool allowed = peer.address ? directory_.allows(contact.host, *peer.address)
                                    : by_lid && !directory_.control_addresses(contact.host).empty();
  if (!allowed) {
    refused_.insert(static_cast<std::uint32_t>(&contact - contacts_.data()));
    return std::nullopt;
  }
  peer.listener = peer.address ? *peer.address : directory_.control_addresses(contact.host).front();
  peer.udp = {.gid = peer.listener.gid(), .qpn = contact.udp_port};
  peer.datagram = by_lid ? QueueAddress{.gid = *gid, .lid = contact.lid, .qpn = contact.qpn}
                         : QueueAddress{.gid = peer.listener.gid(), .qpn = contact.qpn};
  callers_.insert({peer.listener.gid(), peer.datagram.gid});
  return peer;
}

void PeerBook::note_udp_echo(std::uint32_t position) {
  if (find(position) != nullptr) peers_[position]->answers_udp = true;
}

bool PeerBook::knows_caller(const Address& from, const Gid& gid) {
  const auto known = [&] {
    return callers_.contains(from.gid()) && (gid.is_zero() || callers_.contains(gid));
  };
  for (std::uint32_t position = 0; position < size() && !known(); ++position) look_up(position);
  return known();
}

}  // namespace cm
