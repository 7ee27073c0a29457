#include "mesh/leader.hpp"

#include "core/exhaustion.hpp"
#include "mesh/control/meeting.hpp"
#include "mesh/member/member_part.hpp"
#include "mesh/plan/multicast/multicast_plan.hpp"
#include "mesh/plan/partition_check.hpp"
#include "mesh/plan/plan.hpp"

namespace cm {
namespace {

constexpr Duration pulse_time = 1s;

std::vector<bool> present_in(const Attendance& attendance, std::uint32_t self) {
  std::vector<bool> present(attendance.members.size());
  for (std::size_t host = 0; host < present.size(); ++host)
    present[host] = attendance.members[host] || host == self;
  return present;
}

std::unique_ptr<LeaderPlan> make_plan(const MeshOptions& options, std::uint32_t self,
                                      std::vector<bool> present) {
  if (options.partitions) return std::make_unique<PartitionCheck>(options, self, std::move(present));
  if (options.multicast) return std::make_unique<MulticastPlan>(options, self, std::move(present));
  return std::make_unique<MeshPlan>(options, self, std::move(present));
}

class Leader {
 public:
  Leader(EventLoop& loop, const MeshOptions& options, Directory& directory, Attendance attendance)
      : loop_(loop),
        self_(directory.self()),
        plan_(make_plan(options, self_, present_in(attendance, self_))),
        members_(std::move(attendance.members)),
        absences_(std::move(attendance.findings)),
        own_part_(make_member_part(loop, options, directory, attendance.token, [] { return false; })) {
    beat();
  }

  RunResult run(const MeshProgress& progress) {
    std::optional<Finding> stop;
    try {
      while (const std::optional<Round> round = plan_->next(Clock::now())) {
        if (!round->progress.empty()) progress(round->progress);
        put(*round);
      }
    } catch (const std::exception& thrown) {
      stop = finding_of(thrown);
    }
    RunResult run = plan_->result({absences_, stop, own_part_->began()});
    conclude(run.verdict);
    return run;
  }

 private:
  void put(const Round& round) {
    const auto is_asked = [&](std::uint32_t host) { return !round.asks || round.asks(host); };
    const Connection::Frame frame =
        round.same_for_all ? Connection::frame_of(round.request_for(self_)) : nullptr;
    for (std::uint32_t host = 0; host < members_.size(); ++host) {
      if (members_[host] && is_asked(host))
        members_[host]->send(frame ? frame : Connection::frame_of(round.request_for(host)));
    }
    std::optional<control::Message> own;
    if (is_asked(self_)) own = own_part_->answer(round.request_for(self_));
    deadline_ = Clock::now() + round.limit;
    for (std::uint32_t host = 0; host < members_.size(); ++host) {
      if (members_[host] && is_asked(host)) take_answer(host);
    }
    if (loop_.interrupted()) fail(was_interrupted());
    if (own) plan_->take(self_, std::move(*own));
    if ((is_asked(self_) && !own) || !plan_->is_there(self_))
      fail(error(cause::system_error, "The leader refused its own request.",
                 "Report this as a fault in cmkit."));
  }

  void take_answer(std::uint32_t host) {
    Connection& member = *members_[host];
    loop_.run_until([&] { return member.has_news() || last_beat_ >= deadline_; });
    if (loop_.interrupted()) return;
    if (std::optional<control::Message> answer = member.take()) {
      plan_->take(host, std::move(*answer));
    } else {
      plan_->lose(host, member.is_broken() ? member.problem() : "did not finish a round in time");
    }
    if (!plan_->is_there(host)) members_[host].reset();
  }

  // A beat that comes late shows that this process stood still, which must not count against the members.
  void beat() {
    const TimePoint now = Clock::now();
    if (const Duration gap = now - std::exchange(last_beat_, now); gap > 3 * pulse_time) {
      deadline_ += gap;
      plan_->note_own_pause(gap);
    }
    pulse_.start(now + pulse_time, [this] { beat(); });
  }

  void conclude(Verdict verdict) {
    const Connection::Frame frame = Connection::frame_of(control::Conclusion{verdict});
    for (const auto& member : members_) {
      if (member) member->send(frame);
    }
    // Closing first, with a heartbeat unread, would reset the connection and might lose the verdict.
    const TimePoint deadline = Clock::now() + 2s;
    for (const auto& member : members_) {
      if (member) loop_.run_until([&] { return member->is_broken(); }, deadline);
    }
  }

  EventLoop& loop_;
  const std::uint32_t self_;
  const std::unique_ptr<LeaderPlan> plan_;
  std::vector<std::unique_ptr<Connection>> members_;
  const Findings absences_;
  const std::unique_ptr<MemberPart> own_part_;
  Timer pulse_{loop_};
  TimePoint last_beat_ = Clock::now();
  TimePoint deadline_;
};

}  // namespace

RunResult lead(EventLoop& loop, const MeshOptions& options, Directory& directory,
               const MeshProgress& progress) {
  return Leader(loop, options, directory, gather_members(loop, options, directory, progress)).run(progress);
}

}  // namespace cm
