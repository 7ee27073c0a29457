// Which endpoints a run has, and which pairs of them it tests.
#pragma once

#include "mesh/control/messages.hpp"
#include "mesh/options.hpp"

namespace cm {

struct Layout {
  /// Rail by rail, so that an endpoint's partners are a few ranges.
  std::vector<SurveyedEndpoint> endpoints;
  std::vector<control::Contact> contacts;
  /// By host, the positions of the endpoints that it opened, in its own order.
  std::vector<std::vector<std::uint32_t>> positions;
  std::vector<SurveyedHost> hosts;
  PairSet planned;
  /// What every port can take. At most a jumbo frame: loopback allows 64 KiB, of which a socket holds only a
  /// few.
  std::uint32_t multicast_size = 9216;
};

/// `opened` is by host, and empty for one that is absent. Throws `bad_argument` past `most_endpoints`.
Layout lay_out(const MeshOptions& options, const std::vector<control::Opened>& opened);

/// What reports call the port at `place` among all that its host opened.
std::string endpoint_name(const std::string& host, std::span<const Endpoint> ports, std::size_t place);

}  // namespace cm
