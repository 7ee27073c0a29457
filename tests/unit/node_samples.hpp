// A healthy port and a sound configuration, for tests to spoil one thing in.
#pragma once

#include "core/failure.hpp"
#include "node/config.hpp"

namespace cm::samples {

inline constexpr Role all_roles[] = {Role::MulticastSender, Role::MulticastReceiver, Role::DatagramClient,
                                     Role::DatagramServer,  Role::DatagramPort,      Role::ConnectedClient,
                                     Role::ConnectedServer};

inline Address ip(const char* text) {
  return Address::parse(text).value();
}

inline Port roce_port(std::uint32_t active_mtu = 1024) {
  return {.device = "rxe0",
          .transport = Transport::Roce,
          .state = PortState::Active,
          .active_mtu = active_mtu,
          .max_mtu = 4096,
          .pkeys = {Pkey{0xffff}},
          .abilities = {.ud = true, .rc = true, .multicast = true},
          .limits = {.queue_depth = 16384, .scatter_entries = 32, .groups = 8, .message_size = 1 << 23}};
}

inline PathFacts facts_on(Port port = roce_port()) {
  return {.port = std::make_shared<const Port>(std::move(port)),
          .source = ip("198.18.0.1"),
          .pkey = Pkey{0xffff},
          .peer_address = ip("198.18.0.2")};
}

inline NodeConfig config_for(Role role) {
  NodeConfig config{.role = role};
  if (is_multicast(role)) config.groups = {ip("239.1.1.1")};
  if (is_client(role)) config.peer = ip("198.18.0.2");
  return config;
}

/// The finding that `check` throws, or one whose cause is "none".
Finding refusal_of(const auto& check) {
  try {
    check();
  } catch (const Failure& failure) {
    return failure.finding();
  }
  return {.cause = "none"};
}

}  // namespace cm::samples
