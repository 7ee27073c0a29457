#include "watch/watch.hpp"

#include <fmt/format.h>

#include <asio/io_context.hpp>
#include <asio/signal_set.hpp>

#include "core/exhaustion.hpp"
#include "core/random.hpp"
#include "core/text.hpp"
#include "watch/leading.hpp"
#include "watch/metrics.hpp"
#include "watch/metrics_server.hpp"

namespace cm {
namespace {

class Watcher {
 public:
  Watcher(EventLoop& loop, WatchSetup setup) : loop_(loop), setup_(std::move(setup)) {
    await_hangup();
    if (setup_.metrics_at) server_.emplace(setup_.metrics_at->first, setup_.metrics_at->second);
    post_.emplace(loop_, setup_);
    publish({});
  }

  Verdict run() {
    while (!has_ended()) {
      std::optional<FoundLeader> leader = find_leader();
      if (!leader && !must_stop()) leader = lead();
      if (leader) follow(*leader);
      is_starting_ = false;
      if (new_hosts_) take_new_hosts();
    }
    return has_raised_errors_ ? Verdict::Fail : Verdict::Pass;
  }

 private:
  bool has_ended() const {
    return loop_.interrupted() || Clock::now() >= end_ || (has_lost_log_ && !server_);
  }
  bool must_stop() const { return has_ended() || new_hosts_; }

  // What goes on whatever this host's part is. Never while a request is being answered.
  void do_chores() {
    if (std::exchange(got_hangup_, false)) read_hosts();
    for (const EventChange& change : events_.take_changes()) print(change);
    if (Clock::now() < next_tending_) return;
    next_tending_ = Clock::now() + 900ms;
    post_->member.tend();
    if (server_) server_->end_slow_clients();
  }

  void await_hangup() {
    hangups_.async_wait([this](const std::error_code& problem, int /*signal*/) {
      if (problem) return;
      got_hangup_ = true;
      await_hangup();
    });
  }

  void read_hosts() {
    try {
      MeshOptions options = setup_.options;
      options.hosts = setup_.read_hosts();
      check_mesh_options(options);
      const Directory knows_this_host(options);
      const bool is_same = options.hosts == setup_.options.hosts;
      setup_.on_notice(fmt::format("The host list {} {}.", is_same ? "is as it was, with" : "now has",
                                   count_of(options.hosts.size(), "host")));
      if (!is_same) new_hosts_ = std::move(options.hosts);
    } catch (const std::exception& thrown) {
      setup_.on_notice(fmt::format("The old host list is kept. {}", finding_of(thrown).message));
    }
  }

  void take_new_hosts() {
    post_.reset();
    lost_.reset();
    setup_.options.hosts = *std::exchange(new_hosts_, std::nullopt);
    post_.emplace(loop_, setup_);
  }

  // Nothing when it is this host's turn. Each rank waits a little longer, so that the one before it goes
  // first.
  std::optional<FoundLeader> find_leader() {
    const std::uint32_t rank = post_->own_rank();
    const std::uint32_t candidates = std::min(rank, most_leaders);
    std::optional<TimePoint> own_turn;
    for (std::uint32_t count = std::min(candidates, 4U); !must_stop();
         count = std::min(candidates, 4 * count)) {
      const bool is_last_try = rank < most_leaders && count == candidates &&
                               (rank <= 1 || Clock::now() >= own_turn.value_or(never));
      LeaderCalls calls(*post_, count);
      loop_.run_until([&] { return calls.is_over(); }, calls.deadline());
      if (std::optional<FoundLeader> leader = calls.take_leader()) return leader;
      if (is_last_try) break;
      own_turn = own_turn.value_or(Clock::now() + std::min<Duration>(rank * 500ms, 3s));
      const bool is_in_vain = Clock::now() > *own_turn + 10s;
      if (is_in_vain) post_->notice("part", "No leader can be reached. Still trying.");
      loop_.run_for(is_in_vain ? 2s : 250ms);
      do_chores();
    }
    return std::nullopt;
  }

  std::optional<FoundLeader> lead() {
    std::optional<Leading> leading;
    try {
      leading.emplace(*post_, events_, std::exchange(lost_, std::nullopt));
    } catch (const Failure& failure) {
      if (is_starting_ && post_->own_rank() == 0) throw;
      post_->notice("part", fmt::format("This host cannot lead. {}", failure.what()));
      loop_.run_for(1s);
      do_chores();
      return std::nullopt;
    }
    post_->notice("part",
                  fmt::format("This host leads the watch of {}.", count_of(post_->directory.size(), "host")));
    std::optional<FoundLeader> leader;
    for (std::uint64_t published = 0; !leader && !must_stop();) {
      leader = leading->step([&] { return got_hangup_ || must_stop(); });
      // First, so that whoever has seen an event finds its series.
      if (std::exchange(published, leading->plan().intervals()) != leading->plan().intervals())
        publish({.plan = &leading->plan(), .is_connected = true});
      do_chores();
    }
    if (!has_ended()) events_.stop_leading(Clock::now());
    publish({});
    do_chores();
    return leader;
  }

  void follow(FoundLeader& leader) {
    Connection& connection = *leader.connection;
    const std::string& name = post_->directory[leader.host].name;
    post_->notice("part", fmt::format("{} leads the watch, and reports.", name));
    publish({.is_connected = true});
    post_->is_abandoned = [&] { return connection.has_news(); };
    HostPresence presence{HostPresence::Kind::Here};
    while (!must_stop() && !connection.is_broken()) {
      loop_.run_until([&] { return connection.has_news() || got_hangup_; },
                      std::min(Clock::now() + 1s, end_));
      if (std::optional<control::Message> request = connection.take()) connection.send(answer(*request));
      // A stall that outlasts this host's patience is still a stall.
      const bool has_run_out = connection.is_broken() && connection.silence() >= 3s;
      if (!has_run_out || presence.kind == HostPresence::Kind::Here)
        presence = {presence_of(connection, presence.kind), Clock::now() - connection.silence()};
      do_chores();
    }
    post_->is_abandoned = nullptr;
    publish({});
    if (!connection.is_broken()) return;
    lost_ = {leader.host, presence};
    post_->notice("part", fmt::format("The leader, {}, {}.", name, connection.problem()));
  }

  // What this host will not do gets an answer that makes no sense, and the leader goes on without it.
  control::Message answer(const control::Message& request) {
    if (const auto* events = std::get_if<control::Events>(&request)) {
      events_.follow(*events, Clock::now());
      return control::Done{};
    }
    control::Message answer = post_->member.answer(request).value_or(control::Conclusion{});
    if (auto* described = std::get_if<control::Described>(&answer))
      described->events = events_.shared(Clock::now());
    return answer;
  }

  // Only here does the wall clock come in, so its steps change no length.
  void print(const EventChange& change) {
    const WatchEvent& event = change.event;
    const auto wall_now = std::chrono::system_clock::now();
    const auto on_wall = [&, now = Clock::now()](TimePoint time) { return wall_now + (time - now); };
    LoggedEvent logged{.is_raised = change.is_raised,
                       .id = event.id,
                       .started = on_wall(event.began),
                       .noticed = wall_now,
                       .episodes = event.episodes,
                       .reporter = post_->directory[post_->directory.self()].name,
                       .finding = event.finding};
    if (event.latest.has_ended)
      logged.length_seconds = std::max(to_seconds(event.latest.ended - event.began), 0.0);
    has_raised_errors_ = has_raised_errors_ || event.finding.severity == Severity::Error;
    if (!setup_.on_event(logged) && !std::exchange(has_lost_log_, true) && server_)
      setup_.on_notice("Events could not be written. The watch goes on for its metrics.");
  }

  void publish(WatchState state) {
    if (!server_) return;
    if (state.plan != nullptr) state.findings = events_.open_findings();
    server_->publish(watch_metrics(setup_.options, state));
  }

  EventLoop& loop_;
  WatchSetup setup_;
  const TimePoint end_ = deadline_after(Clock::now(), setup_.options.duration.value_or(0s));
  asio::signal_set hangups_{loop_.context(), SIGHUP};
  bool got_hangup_ = false;
  std::optional<std::vector<Host>> new_hosts_;
  EventBook events_{fmt::format("{:08x}", random_word()), setup_.options.watch->interval};
  std::optional<MetricsServer> server_;
  std::optional<WatchPost> post_;
  std::optional<LostLeader> lost_;
  TimePoint next_tending_;
  bool is_starting_ = true;
  bool has_raised_errors_ = false;
  bool has_lost_log_ = false;
};

}  // namespace

Verdict run_watch(EventLoop& loop, WatchSetup setup) {
  check_mesh_options(setup.options);
  return Watcher(loop, std::move(setup)).run();
}

}  // namespace cm
