#include "core/port.hpp"

#include <fmt/format.h>

#include "core/cause.hpp"
#include "core/text.hpp"

namespace cm {

std::string_view name_of(Transport transport) {
  constexpr std::string_view names[] = {"InfiniBand", "RoCE", "iWARP", "IP", "other"};
  return names[static_cast<int>(transport)];
}

std::string_view name_of(PortState state) {
  constexpr std::string_view names[] = {"DOWN", "INIT", "ARMED", "ACTIVE"};
  return names[static_cast<int>(state)];
}

std::string_view name_of(GidType type) {
  constexpr std::string_view names[] = {"IB", "RoCE v1", "RoCE v2"};
  return names[static_cast<int>(type)];
}

std::string Port::name() const {
  return transport == Transport::Ip ? device : fmt::format("{} port {}", device, number);
}

const GidEntry* Port::find_gid(const Gid& gid) const {
  const GidEntry* found = nullptr;
  for (const GidEntry& entry : gids) {
    if (entry.gid == gid && (found == nullptr || entry.type > found->type)) found = &entry;
  }
  return found;
}

std::string Port::describe_gids() const {
  std::vector<std::string> entries;
  entries.reserve(gids.size());
  for (const GidEntry& entry : gids) {
    entries.push_back(fmt::format("[{}] {} ({}{}{})", entry.index, entry.gid.text(), name_of(entry.type),
                                  entry.netdev.empty() ? "" : ", ", entry.netdev));
  }
  return entries.empty() ? "empty" : list_of(entries, 16);
}

bool is_earlier_device(std::string_view one, std::string_view other) {
  return std::pair(one.size(), one) < std::pair(other.size(), other);
}

Finding unknown_transport(const Port& port) {
  return error(
      cause::unsupported,
      fmt::format("{} is not InfiniBand, RoCE or iWARP. It has a transport of its own, as AWS's EFA does.",
                  port.name()),
      "Test it with its vendor's tools, or test its network with `--provider ip`.");
}

Finding first_of_several_ports(const std::string& chosen, std::span<const std::string> others) {
  return warning(
      cause::untested,
      fmt::format("{} was taken as the first port that fits. Not tested: {}.", chosen, list_of(others, 8)),
      "Choose the port with -d.");
}

Finding inactive_port(const std::string& port_name, Transport transport, PortState state) {
  const std::string state_name(name_of(state));
  if (state == PortState::Down || transport != Transport::InfiniBand) {
    return error(cause::port_down, fmt::format("{} is {}.", port_name, state_name),
                 "Check its cable and its switch port, and see that it is enabled.")
        .with("port_state", state_name);
  }
  return error(cause::no_subnet_manager,
               fmt::format("{} has a link, but is in state {}: no subnet manager has made it active.",
                           port_name, state_name),
               advice_for(cause::no_subnet_manager))
      .with("port_state", state_name);
}

}  // namespace cm
