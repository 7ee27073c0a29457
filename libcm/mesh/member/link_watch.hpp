// What a local port's link is, and how its counters rise during a run.
#pragma once

#include "inspect/ethernet.hpp"
#include "inspect/host.hpp"

namespace cm {

class LinkWatch {
 public:
  /// `netdev` has the port's address, or is empty. The counters are read for the first time.
  LinkWatch(Port port, const std::string& netdev, const HostEvidence& host);

  const LinkSpeed& speed() const { return port_.link; }
  /// Adds what only Ethernet tells.
  void describe(Endpoint& endpoint) const;
  /// The counters that have risen.
  Counters rises() const;
  std::optional<Finding> errors() const;

  struct Stretch {
    std::optional<Finding> errors;
    std::uint64_t link_downs = 0;
  };
  /// What has happened since the start, which is then moved to now.
  Stretch end_stretch();

 private:
  LinkCounters read_counters() const;

  Port port_;
  std::vector<std::string> cabled_;  ///< The interfaces under its VLANs and bonds.
  EthernetFacts ethernet_;
  LinkCounters at_start_;
};

}  // namespace cm
