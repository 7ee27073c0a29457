#include "diagnosis/host_subject.hpp"

#include "diagnosis/host.hpp"

namespace cm {
namespace {

// The address with the highest rank above zero; of equals, the first.
template <class Rank>
const LocalAddress* best_address(const HostEvidence& evidence, const Rank& rank) {
  const LocalAddress* best = nullptr;
  unsigned highest = 0;
  for (const LocalAddress& local : evidence.addresses) {
    if (const unsigned own = rank(local); own > highest) {
      highest = own;
      best = &local;
    }
  }
  return best;
}

const LocalAddress* routed_source(const Address& peer, const HostEvidence& evidence) {
  const std::optional<Route>& route = evidence.route;
  const LocalAddress* on_link = best_address(evidence, [&](const LocalAddress& local) {
    if (local.address == peer) return 1000U;
    if (!local.subnet_holds(peer) || local.is_link_local()) return 0U;
    return 1 + local.prefix_length * 4 + (evidence.port_of(local) != nullptr ? 2 : 0) + (local.up ? 1 : 0);
  });
  // A down interface loses its routes, and then the default route takes its traffic elsewhere.
  if (!route || route->local || (route->gateway && on_link != nullptr && !on_link->up)) return on_link;
  return best_address(evidence, [&](const LocalAddress& local) {
    return (local.address == route->source ? 2U : 0U) +
           (local.netdev == route->netdev && local.address.family() == peer.family() ? 1U : 0U);
  });
}

// The connection manager reaches a partition through an address on its IPoIB interface.
const LocalAddress* address_in_partition(const HostQuestion& question, const HostEvidence& evidence) {
  if (!question.needs_cm || question.pkey.is_default()) return nullptr;
  const std::optional<Address>& peer = question.peer;
  return best_address(evidence, [&](const LocalAddress& local) {
    const Netdev* netdev = evidence.find_netdev(local.netdev);
    const Port* port = evidence.port_of(local);
    if (netdev == nullptr || port == nullptr || !question.allows(*port) || local.is_link_local() ||
        !is_in_partition(*netdev, *port, question.pkey))
      return 0U;
    if (peer &&
        (peer->is_multicast() ? local.address.family() != peer->family() : !local.subnet_holds(*peer)))
      return 0U;
    return netdev->up && netdev->carrier ? 2U : 1U;
  });
}

}  // namespace

bool is_in_partition(const Netdev& netdev, const Port& port, const PkeyChoice& choice) {
  std::optional<Pkey> wanted = choice.partition;
  if (!wanted && choice.index && *choice.index < port.pkeys.size()) wanted = port.pkeys[*choice.index];
  return wanted && netdev.ipoib_pkey && netdev.ipoib_pkey->partition() == wanted->partition();
}

bool names_source(const HostQuestion& question) {
  return question.source && !question.source->is_any();
}

std::vector<const LocalAddress*> addresses_on(const Port& port, const HostEvidence& evidence) {
  std::vector<const LocalAddress*> found;
  for (const LocalAddress& local : evidence.addresses) {
    if (!local.is_link_local() && evidence.port_of(local) == &port) found.push_back(&local);
  }
  return found;
}

const LocalAddress* chosen_source(const HostQuestion& question, const HostEvidence& evidence) {
  if (names_source(question)) {
    return best_address(evidence, [&](const LocalAddress& local) {
      return local.address != question.source ? 0U : local.up ? 2U : 1U;
    });
  }
  if (const LocalAddress* child = address_in_partition(question, evidence)) return child;
  // Without the connection manager, the peer's address only carries the exchange over TCP.
  if (question.device.empty() || !question.peer || !question.needs_cm) return nullptr;
  return best_address(evidence, [&](const LocalAddress& local) {
    const Port* port = evidence.port_of(local);
    if (port == nullptr || !question.allows(*port) || local.address.family() != question.peer->family()) {
      return 0U;
    }
    return local.subnet_holds(*question.peer) ? 2U : local.is_link_local() ? 0U : 1U;
  });
}

Subject subject_of(const HostQuestion& question, const HostEvidence& evidence) {
  Subject subject{chosen_source(question, evidence)};
  if (!names_source(question) && question.device.empty() && question.peer) {
    subject.local = routed_source(*question.peer, evidence);
  }
  const Port* carrier = subject.local != nullptr ? evidence.port_of(*subject.local) : nullptr;
  for (const Port& port : evidence.ports) {
    if (!question.allows(port)) continue;
    const bool holds_gid = names_source(question) &&
                           question.source->family() == Address::Family::InfiniBand &&
                           port.find_gid(question.source->gid()) != nullptr;
    if (&port == carrier || holds_gid) return {subject.local, {&port}};
    subject.ports.push_back(&port);
  }
  return subject;
}

}  // namespace cm
