// The hosts and ports of a watch, as its leader knows them now.
#pragma once

#include <unordered_map>

#include "core/time.hpp"
#include "mesh/plan/layout.hpp"

namespace cm {

/// What the control connection shows of a host.
struct HostPresence {
  enum class Kind {
    Unseen,  ///< It has not called this leader.
    Here,
    Stalled,      ///< Its kernel answers, and its program does not.
    Unreachable,  ///< Not even its kernel does.
    Gone,         ///< Its program has ended.
  };

  Kind kind = Kind::Unseen;
  TimePoint since;
};

struct WatchedPort {
  TimePoint opened;
  TimePoint marked;          ///< When it last answered.
  TimePoint link_went_down;  ///< When that was last noticed.
  control::PortMark mark;    ///< Without its streams.
};

struct WatchedHost {
  HostPresence presence;
  TimePoint came;
  std::string refusal;          ///< Why its latest call was refused.
  bool refuses_leader = false;  ///< It leads a watch of its own.
};

struct WatchedFabric {
  Layout layout;
  std::vector<WatchedHost> hosts;
  std::unordered_map<std::uint64_t, std::uint32_t> positions;  ///< By id.
  std::unordered_map<std::uint64_t, WatchedPort> ports;

  std::uint32_t size() const { return static_cast<std::uint32_t>(layout.contacts.size()); }
  std::optional<std::uint32_t> position_of(std::uint64_t id) const {
    const auto found = positions.find(id);
    return found != positions.end() ? std::optional(found->second) : std::nullopt;
  }
  bool is_here(std::uint32_t host) const { return hosts[host].presence.kind == HostPresence::Kind::Here; }
  /// Null for a port that has never opened.
  const WatchedPort* port_at(std::uint32_t position) const {
    const auto found = ports.find(layout.contacts[position].id);
    return found != ports.end() ? &found->second : nullptr;
  }
  bool is_working(std::uint32_t position) const {
    return is_here(layout.contacts[position].host) && port_at(position) != nullptr &&
           port_at(position)->mark.is_working;
  }
};

}  // namespace cm
