// Answers `ReadRoutes` for one InfiniBand port.
#pragma once

#include "inspect/switch_tables.hpp"
#include "mesh/member/member_rail.hpp"

namespace cm {

class RouteReader {
 public:
  /// The loop runs meanwhile, so that heartbeats go on.
  control::RoutesRead read(EventLoop& loop, const LocalPort& port, const control::Roster& roster,
                           const control::ReadRoutes& request);

 private:
  std::uint64_t new_errors_into(SwitchTables::Entry entry);
  control::RoutesRead follow(const Port& port, std::uint16_t group_lid, const control::Roster& roster,
                             const control::ReadRoutes& request);

  std::optional<SwitchTables> tables_;
  std::map<SwitchTables::Entry, std::uint64_t> first_errors_;
};

}  // namespace cm
