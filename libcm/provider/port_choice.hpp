// Which port plain verbs use, since no connection manager chooses one for them.
#pragma once

#include <map>

#include "inspect/host.hpp"
#include "node/config.hpp"

namespace cm {

struct PortChoice {
  Port port;
  std::vector<std::string> others;  ///< If nothing pointed to it, the ports that would have done as well.
  bool is_on_sole_device = false;
};

/// Reading all ports takes thousands of system calls, so the QPs that are made together share one reading.
class PortChooser {
 public:
  /// The port that has one of `sources`, else the first that the user's options allow.
  PortChoice choose(const NodeConfig& config, std::span<const Address> sources);

 private:
  struct Reading {
    TimePoint time;
    std::vector<Port> ports;
    Findings problems;
    std::optional<HostEvidence> interfaces;
  };

  Reading& reading_of(const std::string& device);
  static std::string port_with(const Address& address, Reading& reading);

  std::map<std::string, Reading> readings_;  ///< By the device that was asked for, if any.
};

}  // namespace cm
