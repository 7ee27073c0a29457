// A host's own part in `fabcheck mesh`.
#pragma once

#include "mesh/member/beacons.hpp"
#include "mesh/member/host_load.hpp"
#include "mesh/member/member_part.hpp"
#include "mesh/member/multicast/host_groups.hpp"
#include "mesh/member/route_reader.hpp"

namespace cm {

class Member final : public MemberPart {
 public:
  Member(EventLoop& loop, const MeshOptions& options, Directory& directory, std::uint32_t token,
         std::function<bool()> abandoned);

  std::optional<control::Message> answer(const control::Message& request) override;
  RunResult own_result() override;
  /// When the roster came.
  std::chrono::system_clock::time_point began() const override { return began_on_wall_; }

  // For a watch, whose ports and peers come and go:
  MemberRails& rails() { return rails_; }
  control::Opened describe_ports();
  Findings findings() const;
  /// Looks at the host again. Starts to open the ports that are new, and anew those of `lost` that are still
  /// there; returns their rails, whose stock must be taken once they are settled.
  std::vector<std::size_t> reopen(std::span<const std::size_t> lost);
  /// `positions` is by rail. One that has none takes no part.
  void replace_roster(control::Roster roster, std::span<const std::optional<std::uint32_t>> positions);
  /// Makes the probers of a rail that has its position, in place of any that it had.
  void attach(MemberRail& rail);

 private:
  using Rail = MemberRail;

  control::Opened open(const control::Open& terms);
  void join_group(std::span<const std::uint32_t> rails);
  bool take_roster(const control::Roster& roster);
  std::optional<control::Message> run_pass(const control::Pass& pass);
  std::optional<control::Message> answer_about_paths(const control::Message& request);
  std::optional<control::Message> answer_about_beacons(const control::Message& request);
  std::uint32_t endpoints() const { return static_cast<std::uint32_t>(roster_->contacts.size()); }
  void find_paths(const control::Pass& pass);
  control::Collected collect(const control::Collect& terms);
  control::Summary summarize(const control::Summarize& terms);
  TrialTask& task_for(Rail& rail, const Trial& trial);
  control::Carriers carriers_of(const Rail& rail) const;

  EventLoop& loop_;
  const MeshOptions& options_;
  Directory& directory_;
  const std::uint32_t token_;
  std::function<bool()> abandoned_;
  Providers providers_{loop_};
  std::shared_ptr<const HostRails> host_ = std::make_shared<HostRails>();
  std::optional<control::Roster> roster_;
  std::map<bool, PeerBook> peers_;  ///< For the ports that are on InfiniBand, and for the others.
  MemberRails rails_;
  std::optional<HostLoad> load_;
  std::optional<HostGroups> groups_;
  std::map<std::uint32_t, RouteReader> route_readers_;  ///< By rail.
  std::optional<BeaconRound> beacons_;
  Findings findings_;
  std::optional<control::Opened> opened_;
  std::set<Trial> unsummarized_;
  TimePoint began_;
  std::chrono::system_clock::time_point began_on_wall_;
  double pass_began_ = 0;  ///< In seconds since the roster came.
  double pass_ended_ = 0;
};

}  // namespace cm
