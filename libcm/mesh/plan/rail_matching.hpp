// Which ports of different hosts are on one rail.
#pragma once

#include "mesh/control/messages.hpp"
#include "mesh/options.hpp"

namespace cm {

struct RailMatching {
  std::vector<std::string> transports;            ///< By rail. Empty if none of its ports opened.
  std::vector<std::vector<std::uint32_t>> rails;  ///< By host, the rail of each port that it opened.
};

/// By subnet, then by the device's name, and only then by position. No rail has two transports, or two ports
/// of one host. `opened` is by host.
RailMatching match_rails(const MeshOptions& options, const std::vector<control::Opened>& opened);

}  // namespace cm
