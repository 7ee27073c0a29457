#include "mesh/assembly.hpp"

#include <fmt/core.h>

namespace cm {

Assembly::Assembly(EventLoop& loop, const MeshOptions& options, Directory& directory, Attendance attendance)
    : loop_(loop),
      directory_(directory),
      members_(std::move(attendance.members)),
      findings_(std::move(attendance.findings)),
      agent_(loop, options, directory, attendance.token, [] { return false; }) {}

void Assembly::put(const control::Message& request, Duration limit, const Taker& take) {
  const Connection::Frame frame = Connection::frame_of(request);
  for (const auto& member : members_) {
    if (member) member->send(frame);
  }
  take_answers(request, limit, take);
}

void Assembly::put(const RequestFor& request_for, Duration limit, const Taker& take) {
  for (std::uint32_t host = 0; host < members_.size(); ++host) {
    if (members_[host]) members_[host]->send(request_for(host));
  }
  take_answers(request_for(directory_.self()), limit, take);
}

void Assembly::take_answers(const control::Message& own_request, Duration limit, const Taker& take) {
  std::optional<control::Message> own = agent_.answer(own_request);
  const TimePoint deadline = Clock::now() + limit;
  for (std::uint32_t host = 0; host < members_.size(); ++host) {
    if (!members_[host]) continue;
    Connection& member = *members_[host];
    loop_.run_until([&] { return member.has_news(); }, deadline);
    if (loop_.interrupted()) break;
    std::optional<control::Message> answer = member.take();
    if (answer && take(host, *answer)) continue;
    lose(host, answer               ? "gave an answer that makes no sense"
               : member.is_broken() ? member.problem()
                                    : "did not finish a round in time");
  }
  if (loop_.interrupted()) fail(was_interrupted());
  if (!own || !take(directory_.self(), *own)) {
    fail(error(cause::system_error, "The leader refused its own request.",
               "Report this as a fault in cmkit."));
  }
}

void Assembly::lose(std::uint32_t host, const std::string& problem) {
  findings_.push_back(error(cause::host_missing,
                            fmt::format("The host {} during the run, so its pairs are untested.", problem),
                            "Read its own output and its kernel's log. If control runs over the fabric, a "
                            "fault there does this too.")
                          .on({directory_[host].name}));
  members_[host].reset();
}

void Assembly::conclude(Verdict verdict) {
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

}  // namespace cm
