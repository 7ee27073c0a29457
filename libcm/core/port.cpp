#include "core/port.hpp"

#include <fmt/core.h>

#include "core/cause.hpp"
#include "core/text.hpp"

namespace cm {

std::string_view name_of(Transport transport) {
  constexpr std::string_view names[] = {"InfiniBand", "RoCE", "iWARP", "IP"};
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
