// The requests and answers that find the paths of flows, under the rules of messages.hpp.
#pragma once

#include "diagnosis/survey.hpp"

namespace cm::control {

// A member refuses a request beyond these bounds.
inline constexpr std::uint32_t most_hops = 9;
inline constexpr std::size_t most_traces_a_rail = 24;
inline constexpr std::size_t most_hops_named = 1024;

/// What came from one sender in a pass that is `by_flow`.
struct FlowCounts {
  std::uint32_t sender = 0;
  std::uint8_t hop_limit = 0;          ///< That its probes had left.
  std::vector<std::uint32_t> arrived;  ///< By the sender's QP.
  std::vector<std::uint32_t> damaged;

  auto fields() { return std::tie(sender, hop_limit, arrived, damaged); }
};

struct TraceOrder {
  std::uint32_t rail = 0;
  std::uint32_t peer = 0;
  std::uint32_t flow = 0;
  std::uint32_t hops = 0;      ///< A bit for each hop to ask, from the first.
  std::uint32_t load_qpn = 0;  ///< Unless it is 0, the flow is a flood's, to that QP.

  auto fields() { return std::tie(rail, peer, flow, hops, load_qpn); }
};

struct TraceFlows {
  std::uint8_t tos = 0;
  std::vector<TraceOrder> orders;

  auto fields() { return std::tie(tos, orders); }
};

struct FlowsTraced {
  std::vector<std::vector<std::string>>
      paths;  ///< For each order, who answered at each hop; none if it cannot be traced.
  std::string hindrance;
  bool ports_are_assumed = false;

  auto fields() { return std::tie(paths, hindrance, ports_are_assumed); }
};

/// It is answered in kind, with the resolver's name in the place of each address, or nothing.
struct HopNames {
  std::vector<std::string> names;

  auto fields() { return std::tie(names); }
};

/// For one host on an InfiniBand rail. Asking again gives the rise of the links' error counters.
struct ReadRoutes {
  std::uint32_t rail = 0;
  bool of_group = false;
  std::vector<std::uint32_t> pairs;  ///< Sender, receiver, sender...

  auto fields() { return std::tie(rail, of_group, pairs); }
};

struct RoutesRead {
  std::vector<HopFacts> hops;
  std::vector<std::vector<std::uint32_t>>
      paths;  ///< For each pair, places in `hops`. Empty if the tables lead nowhere.
  std::string hindrance;

  auto fields() { return std::tie(hops, paths, hindrance); }
};

}  // namespace cm::control
