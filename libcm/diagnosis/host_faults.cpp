#include "diagnosis/host_faults.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/cause.hpp"
#include "core/text.hpp"
#include "diagnosis/host_subject.hpp"

namespace cm {

std::string describe(const LocalAddress& local) {
  return fmt::format("{} on {}", local.address.text(), local.netdev);
}

std::string describe(const Netdev& netdev) {
  if (netdev.kind.empty()) return netdev.name;
  return fmt::format("{} ({}{}{})", netdev.name, netdev.kind, netdev.lower.empty() ? "" : " on ",
                     list_of(netdev.lower));
}

std::vector<std::string> describe_addresses(std::span<const Port* const> ports,
                                            const HostEvidence& evidence) {
  std::vector<std::string> names;
  for (const Port* port : ports) {
    for (const LocalAddress* address : addresses_on(*port, evidence)) {
      names.push_back(fmt::format("{} ({})", describe(*address), port->name()));
    }
  }
  return names;
}

Finding no_rdma(const std::string& message, const HostEvidence& evidence) {
  std::vector<const Port*> ports;
  ports.reserve(evidence.ports.size());
  for (const Port& port : evidence.ports) ports.push_back(&port);
  const std::vector<std::string> usable = describe_addresses(ports, evidence);
  return error(cause::no_rdma_on_interface, message,
               usable.empty() ? "Give the interface of an RDMA port an address; `fabcheck info` names it."
                              : fmt::format("Use an address that has an RDMA port: {}.", list_of(usable, 8)))
      .with("rdma_addresses", list_of(usable, 32));
}

std::optional<Finding> netdev_fault(const std::string& name, const HostEvidence& evidence) {
  const Netdev* top = evidence.find_netdev(name);
  if (top == nullptr || (top->up && top->carrier)) return std::nullopt;
  const Netdev* blamed = top;
  while (blamed->lower.size() == 1) {
    const Netdev* lower = evidence.find_netdev(blamed->lower.front());
    if (lower == nullptr || (lower->up && lower->carrier)) break;
    blamed = lower;
  }
  return error(cause::port_down,
               fmt::format("The interface {} {}.", describe(*blamed),
                           blamed->up ? "has no carrier" : "is down"),
               blamed->up ? "Check its cable and its switch port."
                          : fmt::format("Run `ip link set {} up`.", blamed->name))
      .with("netdev", blamed->name);
}

std::optional<Finding> lack_of_rails(const HostQuestion& question, const HostEvidence& evidence) {
  std::vector<std::string> working;
  std::vector<std::string> others;
  for (const Port& port : evidence.ports) {
    const std::vector<const LocalAddress*> addresses = addresses_on(port, evidence);
    const bool needs_address = question.needs_cm || port.transport != Transport::InfiniBand;
    const auto works = [&](const LocalAddress* local) { return !netdev_fault(local->netdev, evidence); };
    if (port.transport == Transport::Other) continue;
    if (port.state != PortState::Active) {
      others.push_back(fmt::format("{} is {}", port.name(), name_of(port.state)));
    } else if (needs_address && std::ranges::none_of(addresses, works)) {
      others.push_back(port.name() +
                       (addresses.empty() ? " has no IP address" : " has no working interface"));
    } else {
      working.push_back(port.name());
    }
  }
  const std::uint32_t expected = question.expected_rails.value_or(0);
  if (working.size() >= expected) return std::nullopt;
  return error(cause::rail_missing,
               fmt::format("This host has {} of {} expected{}{}. {}.", working.size(),
                           count_of(expected, "rail"), working.empty() ? "" : ": ", list_of(working, 16),
                           others.empty() ? "It has no other port" : list_of(others, 8)),
               advice_for(cause::rail_missing))
      .with("rails", working.size())
      .with("expected_rails", expected);
}

Finding hop_limit_too_low(const std::string& peer, const std::string& router, std::uint32_t hop_limit) {
  return error(
             cause::ttl_too_low,
             fmt::format("The route to {} has a hop limit of {}, so the router {} drops what is sent there.",
                         peer, hop_limit, router),
             advice_for(cause::ttl_too_low))
      .with("hop_limit", hop_limit)
      .with("router", router);
}

Finding overlap_warning(std::string message, const std::string& one, const std::string& other,
                        const HostEvidence& evidence) {
  std::string fix =
      "Give each interface a subnet of its own, or route by source (ip rule) and set arp_ignore=1 and "
      "arp_announce=2.";
  std::vector<std::string> strict;
  for (const std::string& name : {one, other}) {
    if (const Netdev* netdev = evidence.find_netdev(name); netdev != nullptr && netdev->rp_filter == 1)
      strict.push_back(name);
  }
  if (!strict.empty()) {
    fix += fmt::format(
        " rp_filter is 1 on {}: without rules by source, set it to 2, or ARP requests and UDP are dropped "
        "where the route back leaves by the other.",
        list_of(strict));
  }
  return warning(cause::overlapping_subnets, std::move(message), std::move(fix))
      .with("netdev", one)
      .with("other_netdev", other);
}

std::optional<Finding> reverse_path_fault(const HostQuestion& question, const HostEvidence& evidence,
                                          const LocalAddress* local) {
  if (!evidence.filtered || local == nullptr) return std::nullopt;
  // The peer's packets may yet come in by the interface that the route back takes.
  Finding finding = reverse_path_finding(*evidence.filtered).likely();
  finding.fix +=
      fmt::format(" A rule by source does it too: ip rule add from {} table N.", local->address.text());
  // An adapter takes RDMA past the kernel. Only a neighbour's ARP requests then meet the filter.
  if (question.needs_rdma && !local->subnet_holds(evidence.filtered->source))
    finding.severity = Severity::Warning;
  return finding;
}

Finding port_fault(const Port& port, const HostEvidence& evidence) {
  Finding finding = inactive_port(port.name(), port.transport, port.state);
  const std::vector<std::string> netdevs = evidence.netdevs_of(port);
  if (port.transport == Transport::InfiniBand || netdevs.empty()) return finding;
  if (auto below = netdev_fault(netdevs.front(), evidence)) {
    finding.message += " " + below->message;
    finding.fix = below->fix;
    finding.evidence.push_back(below->evidence.front());
  }
  return finding;
}

std::optional<Finding> flapping(const std::string& link, std::uint64_t times_down, Duration uptime) {
  constexpr std::uint64_t fewest_flaps = 4;
  if (times_down < fewest_flaps || times_down < static_cast<std::uint64_t>(uptime / 24h)) return std::nullopt;
  return warning(
             cause::link_errors,
             fmt::format("The link of {} has been flapping: it went down {} times in the {:.1f} hours since "
                         "this host started.",
                         link, times_down, to_seconds(uptime) / 3600),
             "The kernel's log (dmesg) has the times. If nobody took it down, reseat or replace its cable.")
      .with("link_downed", times_down)
      .likely();
}

}  // namespace cm
