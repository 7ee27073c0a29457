// `fabcheck watch` on one host: it follows the first host of the list that it can reach, or else leads.
#pragma once

#include "mesh/options.hpp"
#include "report/event_log.hpp"
#include "watch/secret.hpp"

namespace cm {

/// Only so many hosts from the top of the list ever lead, which bounds the calls that the others make.
inline constexpr std::uint32_t most_leaders = 64;

struct WatchSetup {
  MeshOptions options;  ///< It ends after their `duration`, if they have one.
  Secret secret;
  std::optional<std::pair<Address, std::uint16_t>> metrics_at;
  /// Called on SIGHUP. It throws `Failure` to keep the old list.
  std::function<std::vector<Host>()> read_hosts;
  std::function<bool(const LoggedEvent&)> on_event;        ///< False once the log has lost a line.
  std::function<void(const std::string& line)> on_notice;  ///< About this host's own part.
};

/// Until the loop is interrupted. `Fail` if this host has raised an error. Throws `Failure` only at the
/// start.
Verdict run_watch(EventLoop& loop, WatchSetup setup);

}  // namespace cm
