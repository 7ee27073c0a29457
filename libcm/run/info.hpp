// What this host has: its RDMA ports, and the interfaces and providers that go with each.
#pragma once

#include "core/failure.hpp"
#include "core/port.hpp"
#include "core/result.hpp"

namespace cm {

struct PortInfo {
  Port port;
  std::vector<std::string> netdevs;
  std::vector<std::string> addresses;
  std::vector<std::string> providers;
  std::uint32_t default_inline = 0;
  SwitchPort far_end;
};

struct Inventory {
  std::vector<PortInfo> ports;
  Findings findings;  ///< Why a device could not be read, or why there is no port.
};

/// An empty `device` is all. Never throws.
Inventory take_inventory(const std::string& device, std::optional<std::uint8_t> port);

}  // namespace cm
