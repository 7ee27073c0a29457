#include "mesh/control/meeting.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <list>

#include "core/exhaustion.hpp"
#include "core/random.hpp"
#include "core/text.hpp"
#include "mesh/control/terms.hpp"

namespace cm {
namespace {

constexpr Duration first_wait = 60s;
constexpr Duration straggler_wait = 15s;
constexpr Duration pause_between_calls = 100ms;
constexpr std::size_t most_strangers = 256;

const char* fix_for_refusal(const std::string& refusal) {
  return refusal.starts_with("it calls from")
             ? "Give a host that has several addresses its control=ADDRESS in the host file."
             : "Run the same command on every host, with the same host file.";
}

class Reception {
 public:
  Reception(EventLoop& loop, const MeshOptions& options, Directory& directory)
      : loop_(loop),
        options_(options),
        directory_(directory),
        acceptor_(loop, std::nullopt, options.port,
                  [this](std::unique_ptr<Stream> stream) { on_call(std::move(stream)); }) {
    attendance_.token = random_word();
    attendance_.members.resize(directory.size());
  }

  Attendance run(const MeshProgress& progress) {
    require_spare_descriptors();
    const TimePoint began = Clock::now();
    TimePoint deadline = deadline_after(began, options_.wait.value_or(first_wait));
    while (present_ < directory_.size()) {
      progress(fmt::format("waiting for hosts: {} of {} are here", present_, directory_.size()));
      const std::uint32_t before = present_;
      if (!loop_.run_until([&] { return present_ > before; }, deadline)) break;
      if (!options_.wait) deadline = Clock::now() + straggler_wait;
    }
    // A call that could not be taken is not the caller's fault.
    if (present_ < directory_.size()) require_spare_descriptors();
    report_absent(Clock::now() - began);
    return std::move(attendance_);
  }

 private:
  using Callers = std::list<std::unique_ptr<Connection>>;

  void on_call(std::unique_ptr<Stream> stream) {
    if (callers_.size() >= directory_.size() + most_strangers) callers_.pop_front();
    const auto caller = callers_.emplace(callers_.end());
    *caller = std::make_unique<Connection>(loop_, std::move(stream), options_.timeout,
                                           [this, caller] { on_news(caller); });
  }

  void on_news(Callers::iterator caller) {
    Connection& connection = **caller;
    const std::optional<control::Message> message = connection.take();
    const auto* join = message ? std::get_if<control::Join>(&*message) : nullptr;
    if (join == nullptr) {
      callers_.erase(caller);
      return;
    }
    const std::optional<std::uint32_t> host = directory_.find(join->host);
    const control::Welcome answer = judge(*join, host, connection.remote_address());
    connection.send(answer);
    if (answer.refusal.empty()) {
      connection.admit(2 * options_.timeout);
      if (!attendance_.members[*host]) ++present_;
      attendance_.members[*host] = std::move(*caller);
    } else if (host && join->run_id == options_.run_id) {
      refusals_[*host] = answer.refusal;
    }
    callers_.erase(caller);
  }

  control::Welcome judge(const control::Join& join, std::optional<std::uint32_t> host, const Address& from) {
    if (control::Welcome refusal = terms_.judge(join, host, from); !refusal.refusal.empty()) return refusal;
    const auto& known = attendance_.members[*host];
    if (*host == directory_.self() || (known && !known->is_broken()))
      return {"another process is that host already", true};
    return {.token = attendance_.token};
  }

  void report_absent(Duration waited) {
    std::vector<std::string> absent;
    for (std::uint32_t host = 0; host < directory_.size(); ++host) {
      if (attendance_.members[host] || host == directory_.self()) continue;
      const std::string& name = directory_[host].name;
      if (const auto refusal = refusals_.find(host); refusal != refusals_.end()) {
        attendance_.findings.push_back(
            error(cause::host_missing, fmt::format("A host called but was refused: {}.", refusal->second),
                  fix_for_refusal(refusal->second))
                .on({name}));
      } else {
        absent.push_back(name);
      }
    }
    if (absent.empty()) return;
    attendance_.findings.push_back(
        error(cause::host_missing,
              fmt::format("{} did not join within {:.0f} s, so {} pairs are untested.", list_of(absent),
                          to_seconds(waited), absent.size() == 1 ? "its" : "their"),
              fmt::format("Check that the command runs there, and can reach TCP port {} of {}. With control= "
                          "addresses on a "
                          "management network, a host whose fabric is broken can still join and say why.",
                          options_.port, directory_[directory_.self()].name))
            .on(absent));
  }

  EventLoop& loop_;
  const MeshOptions& options_;
  Directory& directory_;
  MeetingTerms terms_{options_, directory_};
  Attendance attendance_;
  std::uint32_t present_ = 1;
  std::map<std::uint32_t, std::string> refusals_;
  Callers callers_;
  Acceptor acceptor_;
};

// Null, with `problem` set, if nobody answered.
std::unique_ptr<Stream> dial(EventLoop& loop, const std::optional<Address>& source, const Address& leader,
                             std::uint16_t port, TimePoint deadline, std::string& problem) {
  auto stream = std::make_unique<Stream>(loop);
  std::optional<int> result;
  stream->connect(source, leader, port, [&](int error_number) { result = error_number; });
  loop.run_until([&] { return result.has_value(); }, deadline);
  if (result == 0) return stream;
  if (result || problem.empty()) problem = lower_case(error_text(result.value_or(ETIMEDOUT)));
  return nullptr;
}

}  // namespace

Attendance gather_members(EventLoop& loop, const MeshOptions& options, Directory& directory,
                          const MeshProgress& progress) {
  for (std::uint32_t host = 0; host < directory.size(); ++host) directory.look_up(host);
  directory.await_lookups(loop, 1s);
  return Reception(loop, options, directory).run(progress);
}

Admission call_leader(EventLoop& loop, const MeshOptions& options, Directory& directory) {
  const Host& leader = directory[directory.leader()];
  std::vector<Address> addresses = directory.control_addresses(directory.leader());
  if (addresses.empty()) addresses = resolve_name(leader.control.empty() ? leader.name : leader.control);
  const Duration wait = options.wait.value_or(first_wait);
  const TimePoint deadline = deadline_after(Clock::now(), wait);
  const Connection::Frame join = Connection::frame_of(MeetingTerms(options, directory).own_join());
  std::string problem;
  for (std::size_t attempt = 0; Clock::now() < deadline && !loop.interrupted(); ++attempt) {
    if (attempt > 0) loop.run_for(pause_between_calls * std::min<std::size_t>(attempt, 5));
    const Address& address = addresses[attempt % addresses.size()];
    auto stream = dial(loop, directory.control_source(address), address, options.port,
                       std::min(deadline, Clock::now() + options.timeout), problem);
    if (!stream) continue;
    auto connection = std::make_unique<Connection>(loop, std::move(stream), options.timeout);
    // The leader may be busy with the diagnosis for a good while.
    connection->admit(30s + 2 * options.timeout);
    connection->send(join);
    loop.run_until([&] { return connection->has_news(); },
                   std::max(deadline, Clock::now() + options.timeout));
    const std::optional<control::Message> message = connection->take();
    const auto* welcome = message ? std::get_if<control::Welcome>(&*message) : nullptr;
    if (welcome != nullptr && welcome->refusal.empty()) return {welcome->token, std::move(connection)};
    problem = welcome != nullptr ? welcome->refusal : "what listens there is not a leader that takes calls";
    if (welcome == nullptr || welcome->may_retry) continue;
    fail(error(cause::parameter_mismatch,
               fmt::format("The leader, {}, refused this host: {}.", leader.name, problem),
               fix_for_refusal(problem)));
  }
  if (loop.interrupted()) fail(was_interrupted());
  fail(error(cause::host_missing,
             fmt::format("The leader, {}, could not be joined on TCP port {} within {:g} s: {}.", leader.name,
                         options.port, to_seconds(wait), problem),
             "Check that the command runs there, or let another host lead with --leader.")
           .on({leader.name}));
}

}  // namespace cm
