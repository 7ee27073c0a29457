// The items from the port's state to the peer's answer.
#include "diagnosis/host.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/expected_mtu.hpp"
#include "core/mtu.hpp"
#include "core/text.hpp"
#include "diagnosis/host_faults.hpp"
#include "diagnosis/host_stack.hpp"
#include "diagnosis/host_subject.hpp"

namespace cm {
namespace {

class Examination {
 public:
  Examination(const HostQuestion& question, const HostEvidence& evidence)
      : question_(question), evidence_(evidence), subject_(subject_of(question, evidence)) {}

  HostCheck run() && {
    std::vector<std::string> netdevs;
    if (local() != nullptr) netdevs = evidence_.netdevs_under(local()->netdev);
    if (question_.needs_rdma && !(check_rdma_stack(question_, evidence_, netdevs, check_) && check_ports())) {
      return std::move(check_);
    }
    if (std::optional<Finding> lack = lack_of_rails(question_, evidence_))
      check_.report(HostItem::PortState, "too few rails", std::move(*lack));
    // A down interface comes before the route, which it takes with it.
    if (check_address() && check_netdev() && check_route()) {
      check_overlap();
      if (std::optional<Finding> dropped = reverse_path_fault(question_, evidence_, local()))
        check_.report(HostItem::Route, "rp_filter drops what the peer sends", std::move(*dropped));
      if (question_.needs_rdma) {
        check_gid();
        check_partition();
      }
      check_mtu();
      check_neighbour();
    }
    return std::move(check_);
  }

 private:
  const LocalAddress* local() const { return subject_.local; }
  const Netdev* netdev() const {
    return local() != nullptr ? evidence_.find_netdev(local()->netdev) : nullptr;
  }
  const Port* carrier() const { return local() != nullptr ? evidence_.port_of(*local()) : nullptr; }

  bool broken(HostItem item, std::string detail, Finding finding) {
    check_.report(item, std::move(detail), std::move(finding));
    return false;
  }

  // Leaves the active ports in the subject.
  bool check_ports() {
    std::vector<const Port*>& ports = subject_.ports;
    if (ports.empty()) {
      return broken(
          HostItem::PortState, "no such port",
          error(cause::bad_argument,
                fmt::format("{} has no port {}.", question_.device.empty() ? "This host" : question_.device,
                            question_.port.value_or(1)),
                "Ports count from 1; `fabcheck info` lists them."));
    }
    const Port& first = *ports.front();
    std::erase_if(ports, [](const Port* port) { return port->transport == Transport::Other; });
    if (ports.empty())
      return broken(HostItem::PortState, "no InfiniBand, RoCE or iWARP port", unknown_transport(first));
    const auto describe_ports = [&] {
      std::vector<std::string> names;
      names.reserve(ports.size());
      for (const Port* port : ports)
        names.push_back(fmt::format("{} {}", port->name(), name_of(port->state)));
      return list_of(names, 8);
    };
    const std::string states = describe_ports();
    const auto configured = [&](const Port* port) { return !addresses_on(*port, evidence_).empty(); };
    const Port* best = *std::max_element(ports.begin(), ports.end(), [&](const Port* one, const Port* other) {
      return std::pair(configured(one), one->state) < std::pair(configured(other), other->state);
    });
    const auto inactive = [](const Port* port) { return port->state != PortState::Active; };
    if (inactive(best) && (question_.needs_cm || std::all_of(ports.begin(), ports.end(), inactive))) {
      return broken(HostItem::PortState, states, port_fault(*best, evidence_));
    }
    check_.pass(HostItem::PortState, states);
    for (const Port* port : ports) {
      // A spare port is no fault. One that was given an address is worth a word, unless another was asked
      // for.
      if (!inactive(port) || !configured(port) || question_.source || question_.peer) continue;
      Finding finding = port_fault(*port, evidence_);
      finding.severity = Severity::Warning;
      check_.report(HostItem::PortState, states, std::move(finding));
    }
    std::erase_if(ports, inactive);
    return true;
  }

  bool check_address() {
    if (names_source(question_) && local() == nullptr) return check_unlisted_source();
    if (!question_.needs_rdma) {
      if (local() != nullptr) check_.pass(HostItem::Address, describe(*local()));
      return true;
    }
    if (local() == nullptr) return check_any_address();
    if (carrier() == subject_.ports.front()) {
      check_.pass(HostItem::Address, fmt::format("{} ({})", describe(*local()), carrier()->name()));
      return true;
    }
    // Plain verbs on InfiniBand need no IP address on the port: any interface can carry the exchange.
    if (!question_.needs_cm && subject_.ports.front()->transport == Transport::InfiniBand) {
      check_.pass(HostItem::Address, describe(*local()) + ", for the exchange only");
      return true;
    }
    const std::string interface = netdev() != nullptr ? describe(*netdev()) : local()->netdev;
    const std::string start = names_source(question_)
                                  ? fmt::format("{} is on", local()->address.text())
                                  : fmt::format("The route to {} leaves by", question_.peer->text());
    const std::string end = carrier() == nullptr ? "has no RDMA device"
                                                 : fmt::format("belongs to {}, not to {}", carrier()->name(),
                                                               subject_.ports.front()->name());
    return broken(names_source(question_) ? HostItem::Address : HostItem::Route, describe(*local()),
                  no_rdma(fmt::format("{} {}, which {}.", start, interface, end), evidence_));
  }

  bool check_unlisted_source() {
    const Address& source = *question_.source;
    if (source.family() == Address::Family::InfiniBand && question_.needs_rdma) {
      if (subject_.ports.front()->find_gid(source.gid()) == nullptr) {
        return broken(
            HostItem::Address, source.text(),
            error(cause::bad_gid, fmt::format("No port of this host has the GID {}.", source.text()),
                  "Choose one of those that `fabcheck info` lists."));
      }
      check_.pass(HostItem::Address, "GID " + source.text());
      return true;
    }
    const std::string message = fmt::format("No interface of this host has the address {}.", source.text());
    return broken(HostItem::Address, source.text() + " is not here",
                  question_.needs_rdma
                      ? no_rdma(message, evidence_)
                      : error(cause::no_route, message, "Use one of those that `ip address` lists."));
  }

  bool check_any_address() {
    const std::vector<std::string> addresses = describe_addresses(subject_.ports, evidence_);
    const bool by_gid = question_.peer && question_.peer->family() == Address::Family::InfiniBand;
    if (!addresses.empty() || !question_.needs_cm || by_gid) {
      check_.pass(HostItem::Address, addresses.empty() ? "none needed" : list_of(addresses));
      return true;
    }
    const Port& port = *subject_.ports.front();
    Finding finding = no_rdma(
        fmt::format("{} has no IP address, which the connection manager needs.", port.name()), evidence_);
    // InfiniBand works without one, by GID or under scm.
    const bool usable = port.transport == Transport::InfiniBand && !question_.peer;
    if (usable) finding.severity = Severity::Warning;
    check_.report(HostItem::Address, "none on " + port.name(), std::move(finding));
    return usable;
  }

  bool check_netdev() {
    if (local() == nullptr) {
      std::vector<std::string> names;
      for (const Port* port : subject_.ports) {
        for (const std::string& name : evidence_.netdevs_of(*port)) {
          const Netdev* known = evidence_.find_netdev(name);
          if (known != nullptr && known->up && known->carrier) names.push_back(describe(*known));
        }
      }
      if (!names.empty()) check_.pass(HostItem::Netdev, list_of(names));
      if (!names.empty() && question_.needs_cm && !question_.peer) return check_other_netdevs();
      // With no working interface at all, the first address stands for them.
      if (!names.empty() || subject_.ports.empty() || !question_.needs_cm) return true;
      const auto addresses = addresses_on(*subject_.ports.front(), evidence_);
      return addresses.empty() || check_netdev_of(*addresses.front());
    }
    return check_netdev_of(*local());
  }

  // Some interface works. One that was set up and does not is a warning, unless its partition was asked for.
  bool check_other_netdevs() {
    bool sound = true;
    for (const Port* port : subject_.ports) {
      for (const std::string& name : evidence_.netdevs_of(*port)) {
        const Netdev* known = evidence_.find_netdev(name);
        const bool has_address = std::ranges::count(evidence_.addresses, name, &LocalAddress::netdev) > 0;
        if (known == nullptr || !(known->up || has_address)) continue;
        const bool is_asked_for = is_in_partition(*known, *port, question_.pkey);
        if (report_netdev_fault(name, port, is_asked_for ? Severity::Error : Severity::Warning) &&
            is_asked_for)
          sound = false;
      }
    }
    return sound;
  }

  bool check_netdev_of(const LocalAddress& address) {
    if (report_netdev_fault(address.netdev, evidence_.port_of(address), Severity::Error)) return false;
    const Netdev* known = evidence_.find_netdev(address.netdev);
    check_.pass(HostItem::Netdev, (known != nullptr ? describe(*known) : address.netdev) + " is up");
    return true;
  }

  // False if it has none.
  bool report_netdev_fault(const std::string& name, const Port* port, Severity severity) {
    std::optional<Finding> fault = netdev_fault(name, evidence_);
    if (!fault) return false;
    const Netdev& known = *evidence_.find_netdev(name);
    fault->severity = severity;
    // IPoIB has no carrier until it has joined its partition's broadcast group.
    if (port != nullptr && known.up && known.ipoib_pkey) {
      fault->fix = fmt::format(
          "Its port is active, so it could not join its broadcast group: run `fabcheck subnet --partition "
          "{}`.",
          known.ipoib_pkey->text());
      check_.doubts.push_back({port->device, port->number, *known.ipoib_pkey, {}, name, severity});
    }
    check_.report(HostItem::Netdev, describe(known) + (known.up ? " has no carrier" : " is down"), *fault);
    return true;
  }

  bool check_route() {
    if (!question_.peer || question_.peer->family() == Address::Family::InfiniBand) return true;
    const Address& peer = *question_.peer;
    const bool bound = chosen_source(question_, evidence_) != nullptr;
    if (bound && local()->address.family() != peer.family() && !peer.is_multicast()) {
      return broken(HostItem::Route, "different address families",
                    error(cause::no_route,
                          fmt::format("{} cannot reach {}: one is IPv4 and the other IPv6.",
                                      local()->address.text(), peer.text()),
                          "Use addresses of one family."));
    }
    if (bound && peer.is_multicast()) {
      check_.pass(HostItem::Route, fmt::format("{} by {}", peer.text(), local()->netdev));
      return true;
    }
    const std::optional<Route>& route = evidence_.route;
    if (!route || (local() == nullptr && question_.device.empty())) {
      return broken(HostItem::Route, "none to " + peer.text(),
                    error(cause::no_route,
                          fmt::format("This host has no route to {}{}.", peer.text(),
                                      route ? " with an address to send from" : ""),
                          peer.is_multicast()
                              ? "Name the local address to use with -b, or add a route for the group."
                              : "Check the address and its prefix length, or add a route (ip route add).")
                        .with("peer", peer.text()));
    }
    const std::string path = route->local
                                 ? peer.text() + " is on this host"
                                 : fmt::format("{} by {}{}", peer.text(), route->netdev,
                                               route->gateway ? " through " + route->gateway->text() : "");
    if (route->gateway && route->hop_limit == 1U && !peer.is_multicast())
      return broken(HostItem::Route, path + ", hop limit 1",
                    hop_limit_too_low(peer.text(), route->gateway->text(), 1));
    if (route->local || local() == nullptr || route->netdev == local()->netdev) {
      check_.pass(HostItem::Route, path);
      return true;
    }
    const std::string detour = fmt::format("The route to {} leaves by {}, but the source is {}", peer.text(),
                                           route->netdev, describe(*local()));
    if (question_.needs_rdma && !local()->subnet_holds(peer) &&
        evidence_.port_of({.netdev = route->netdev}) == nullptr) {
      return broken(HostItem::Route, path,
                    no_rdma(fmt::format("{}, and {} has no RDMA device.", detour, route->netdev), evidence_));
    }
    report_overlap(path, detour + ".", local()->netdev, route->netdev);
    return true;
  }

  void report_overlap(std::string detail, std::string message, const std::string& one,
                      const std::string& other) {
    check_.report(HostItem::Route, std::move(detail),
                  overlap_warning(std::move(message), one, other, evidence_));
  }

  void check_overlap() {
    if (check_.status(HostItem::Route) == ItemStatus::Warning) return;
    for (const LocalAddress& own : evidence_.addresses) {
      const bool matters = local() != nullptr ? &own == local()
                                              : !question_.needs_rdma ||
                                                    std::count(subject_.ports.begin(), subject_.ports.end(),
                                                               evidence_.port_of(own)) != 0;
      if (!matters || !own.up || own.is_link_local() || own.address.is_loopback()) continue;
      for (const LocalAddress& other : evidence_.addresses) {
        // Of two nested subnets the longer prefix wins, which leaves no doubt.
        if (!other.up || other.netdev == own.netdev || other.prefix_length != own.prefix_length ||
            !own.subnet_holds(other.address)) {
          continue;
        }
        return report_overlap(fmt::format("{} and {} share a subnet", own.netdev, other.netdev),
                              fmt::format("{} and {} are in one subnet, so traffic and ARP replies may take "
                                          "the wrong interface.",
                                          describe(own), describe(other)),
                              own.netdev, other.netdev);
      }
    }
  }

  void check_gid() {
    const Port& port = *subject_.ports.front();
    if (port.transport == Transport::Iwarp) return check_.pass(HostItem::Gid, "iWARP uses none");
    if (port.transport != Transport::Roce || local() == nullptr) {
      return check_.note(HostItem::Gid, port.gids.empty() ? ItemStatus::NotChecked : ItemStatus::Ok,
                         fmt::format("{} on {}", count_of(port.gids.size(), "GID"), port.name()));
    }
    if (const GidEntry* entry = port.find_gid(local()->address.gid())) {
      return check_.pass(HostItem::Gid, fmt::format("index {}, {} ({})", entry->index, entry->gid.text(),
                                                    name_of(entry->type)));
    }
    broken(HostItem::Gid, "none for " + local()->address.text(),
           error(cause::bad_gid,
                 fmt::format("The GID table of {} lacks {}; it holds: {}.", port.name(), describe(*local()),
                             port.describe_gids()),
                 "The table may be full: remove addresses that are not in use, then add this one again.")
               .with("gid_table", port.describe_gids()));
  }

  // Passes if any port of the subject is in the partition.
  void check_partition() {
    PkeyChoice choice = question_.pkey;
    if (choice.is_default() && netdev() != nullptr) choice.partition = netdev()->ipoib_pkey;
    std::optional<Finding> refusal;
    for (const Port* port : subject_.ports) {
      if (port->transport == Transport::Iwarp && choice.is_default()) {
        return check_.pass(HostItem::Partition, "iWARP has none");
      }
      try {
        const std::uint16_t slot = choose_pkey(port->pkeys, choice, port->name());
        const Pkey pkey = port->pkeys[slot];
        check_.pass(HostItem::Partition, fmt::format("index {}, {} ({} member)", slot, pkey.text(),
                                                     pkey.is_full_member() ? "full" : "limited"));
        if (port->transport != Transport::InfiniBand) return;
        if (!pkey.is_full_member() && !port->gids.empty())
          check_.limited = {port->gids.front().gid.guid(), pkey};
        note_doubt(*port, pkey);
        return;
      } catch (const Failure& failure) {
        if (!refusal) refusal = failure.finding();
      }
    }
    broken(HostItem::Partition, "not in the port's table", *refusal);
  }

  // An answer to ARP over IPoIB proves the path in the interface's own partition, and no other.
  void note_doubt(const Port& port, Pkey pkey) {
    if (!question_.peer || question_.peer->is_multicast()) return;
    const std::optional<Neighbour>& neighbour = evidence_.neighbour;
    if (question_.peer->family() == Address::Family::InfiniBand) {
      check_.doubts.push_back({port.device, port.number, pkey, question_.peer->gid()});
    } else if (neighbour && netdev() != nullptr && netdev()->ipoib_pkey) {
      const Pkey own = *netdev()->ipoib_pkey;
      if (!neighbour->answered) {
        check_.doubts.push_back({port.device, port.number, own});
      } else if (own.partition() != pkey.partition() && neighbour->gid && !evidence_.route->gateway) {
        check_.doubts.push_back({port.device, port.number, pkey, neighbour->gid});
      }
    }
  }

  void check_mtu() {
    if (!question_.needs_rdma && netdev() != nullptr) {
      const Address::Family family = local()->address.family();
      judge_mtu(netdev()->name, netdev()->mtu - udp_overhead(family), Transport::Ip, family);
    }
    const bool any_configured = !describe_addresses(subject_.ports, evidence_).empty();
    for (const Port* port : subject_.ports) {
      if (any_configured && addresses_on(*port, evidence_).empty()) continue;
      const bool roce = port->transport == Transport::Roce;
      std::uint32_t mtu = port->active_mtu;
      // The port follows its own interface; a VLAN above it may carry less.
      if (roce && netdev() != nullptr && !netdev()->lower.empty()) {
        while (mtu > mtu_bytes(1) && mtu + roce_overhead > netdev()->mtu) mtu /= 2;
      }
      judge_mtu(mtu < port->active_mtu ? netdev()->name : port->name(), mtu, port->transport);
    }
  }

  void judge_mtu(const std::string& name, std::uint32_t mtu, Transport transport,
                 Address::Family family = Address::Family::Ipv4) {
    const std::string detail = fmt::format("{} bytes on {}", mtu, name);
    const std::uint32_t expected = question_.expected_mtu.value_or(0);
    if (mtu >= expected) return check_.pass(HostItem::Mtu, detail);
    broken(HostItem::Mtu, detail,
           error(cause::mtu_below_expected,
                 fmt::format("{} carries {} bytes, below the expected {}.", name, mtu, expected),
                 advice_to_carry(expected, mtu, transport, family))
               .with("active_mtu", mtu)
               .with("expected_mtu", expected));
  }

  void check_neighbour() {
    if (!evidence_.neighbour || !evidence_.route) return;
    const Address& peer = *question_.peer;
    const bool direct = !evidence_.route->gateway || (local() != nullptr && local()->subnet_holds(peer));
    const std::string next_hop =
        direct ? peer.text()
               : fmt::format("{}, the gateway to {},", evidence_.route->gateway->text(), peer.text());
    if (evidence_.neighbour->answered) {
      return check_.pass(
          HostItem::Neighbour,
          next_hop + " has a link address" +
              (evidence_.neighbour->is_unconfirmed ? ", an old one that could not be checked again" : ""));
    }
    const std::string interface = local() != nullptr ? local()->netdev : evidence_.route->netdev;
    const Netdev* known = evidence_.find_netdev(interface);
    Finding finding =
        error(cause::peer_unreachable,
              fmt::format("{} does not answer {} on {}.", next_hop,
                          peer.family() == Address::Family::Ipv4 ? "ARP" : "neighbour discovery", interface),
              known != nullptr && known->ipoib_pkey
                  ? "Run `fabcheck doctor` there: its port must be active, and its IPoIB interface in this "
                    "partition must have that address and a carrier."
                  : "See that it is up, has that address, and is on the same VLAN as this interface.")
            .with("peer", peer.text())
            .with("netdev", interface);
    if (check_.limited) note_limited_membership(finding, *check_.limited);
    broken(HostItem::Neighbour, next_hop + " does not answer", std::move(finding));
  }

  const HostQuestion& question_;
  const HostEvidence& evidence_;
  Subject subject_;
  HostCheck check_;
};

}  // namespace

HostCheck diagnose_host(const HostQuestion& question, const HostEvidence& evidence) {
  return Examination(question, evidence).run();
}

}  // namespace cm
