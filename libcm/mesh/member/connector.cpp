#include "mesh/member/connector.hpp"

#include <algorithm>

#include "mesh/member/trial_task.hpp"
#include "traffic/probe.hpp"
#include "traffic/tally.hpp"

namespace cm {
namespace {

constexpr std::uint64_t round_trips = 16;
constexpr std::size_t most_sessions = 512;
// A quarter of a port's share is left for calls, and it takes about as many as it makes, at up to 24 KiB
// each.
constexpr std::uint64_t memory_for_a_call = 4 * 2 * (24ULL << 10);

Detail detail_of(const Node& node, const PingPong& rally, const std::optional<Finding>& thrown) {
  Outcome outcome;
  rally.report({}, outcome);
  Detail detail{outcome.flows.front()};
  detail.flow.corrupt = outcome.flows.back().corrupt;
  if (const auto marking = node.facts().marking) detail.flow.sl = marking->sl;
  if (detail.flow.received == round_trips) return detail;
  const Findings problems = node.findings();
  const Finding problem = thrown              ? *thrown
                          : !problems.empty() ? problems.front()
                                              : error(cause::peer_lost, "It was closed.", "");
  detail.failure = problem.message;
  detail.cause = problem.cause;
  const std::uint64_t received = detail.flow.received.value_or(0);
  detail.flow = {.sent = round_trips, .received = received, .lost = round_trips - received};
  return detail;
}

class Connections final : public TrialTask {
 public:
  explicit Connections(Connector& connector) : connector_(connector) {}

  void begin(const control::Pass& pass, std::vector<std::uint32_t> to, std::vector<std::uint32_t>) override {
    tos_ = pass.trial.tos;
    to_ = std::move(to);
    next_ = failures_in_a_row_ = 0;
  }

  TimePoint advance(TimePoint now) override {
    // Each failure may take the whole timeout, and after so many in a row the fault is plainly this end's.
    constexpr std::size_t enough_failures = 32;
    for (; next_ < to_.size() && calls_ < connector_.most_calls(); ++next_) {
      const std::uint32_t peer = to_[next_];
      results_.try_emplace(peer);
      const auto called = [this, peer](Detail detail) {
        --calls_;
        failures_in_a_row_ = detail.failure.empty() ? 0 : failures_in_a_row_ + 1;
        results_[peer] = std::move(detail);
      };
      if (failures_in_a_row_ >= enough_failures) continue;
      try {
        if (connector_.call(peer, tos_, called)) ++calls_;
      } catch (const Failure& failure) {
        results_[peer] = Detail{.failure = failure.finding().message, .cause = failure.finding().cause};
      }
    }
    return calls_ > 0 ? now + 5ms : never;
  }

  control::PassResult end(const Ending& /*ending*/) override {
    IndexSet failed;
    for (const std::uint32_t peer : to_) {
      if (!results_[peer] || !results_[peer]->failure.empty()) failed.add(peer);
    }
    return {.doubtful = {.receivers = failed.ranges()}, .silent = {.receivers = failed.ranges()}};
  }

  void summarize(ReportWriter& report) const override {
    for (const auto& entry : results_) {
      const std::optional<Detail>& detail = entry.second;
      std::vector<Symptom> symptoms;
      if (!detail) symptoms.push_back(Symptom::Skipped);
      if (detail && !detail->failure.empty()) symptoms.push_back(Symptom::Blocked);
      if (detail && detail->flow.corrupt > 0U) symptoms.push_back(Symptom::Corrupt);
      report.add(ReportWriter::Side::Outgoing, entry.first, symptoms,
                 detail ? [&] { return *detail; } : std::function<Detail()>());
    }
  }

 private:
  Connector& connector_;
  std::map<std::uint32_t, std::optional<Detail>> results_;  ///< Of the latest call to each peer.
  std::uint8_t tos_ = 0;
  std::vector<std::uint32_t> to_;
  std::size_t next_ = 0;
  std::size_t calls_ = 0;
  std::size_t failures_in_a_row_ = 0;
};

}  // namespace

Connector::Session::Session(EventLoop& loop, NodeConfig config, std::unique_ptr<Backend> backend)
    : node(loop, std::move(config), std::move(backend)),
      rally({.is_client = is_client(node.config().role),
             .size = probe_size,
             .count = round_trips,
             .own_pattern = true,
             .check = true,
             .timeout = node.config().timeout},
            [this] { return node.peer_closed(); }) {}

Connector::Connector(EventLoop& loop, LocalPort& port, std::uint32_t token)
    : loop_(loop),
      port_(port),
      token_(token),
      most_calls_(std::clamp<std::uint64_t>(port.lockable() / memory_for_a_call, 1, 16)) {
  if (!port.is_sound()) return;
  const auto on_failure = [this](Finding finding) {
    if (port_.inbox(Carrier::Datagram) == nullptr) port_.add_finding(std::move(finding));
    // A device that is being removed waits for its listeners.
    loop_.post(lifetime_.guard([this] { listener_.reset(); }));
  };
  try {
    listener_ =
        port.provider().listen(config_for(Role::ConnectedServer),
                               {[this](Request request) { on_request(std::move(request)); }, on_failure});
  } catch (const Failure& failure) {
    Finding finding = failure.finding();
    if (finding.cause == cause::unsupported) finding.severity = Severity::Warning;
    port.add_finding(std::move(finding));
  }
}

NodeConfig Connector::config_for(Role role) const {
  NodeConfig config = port_.config_for(role);
  config.plan = {.size = probe_size, .count = round_trips, .check = true, .token = token_};
  config.queues = queues_for_ping_pong({}, probe_size, 8);
  return config;
}

void Connector::on_request(Request request) {
  const bool of_this_run = !request.hello || request.hello->plan.token == token_;
  if (peers_ == nullptr || !of_this_run || !request.from || sessions_.size() >= most_sessions ||
      !peers_->knows_caller(*request.from, request.gid))
    return;
  if (take_flood_) return take_flood_(std::move(request.backend));
  start(config_for(Role::ConnectedServer), std::move(request.backend), {});
}

std::optional<NodeConfig> Connector::config_to(std::uint32_t peer, std::uint8_t tos) {
  const Peer* known = peers_->find(peer);
  if (known == nullptr || !listener_) return std::nullopt;
  NodeConfig config = config_for(Role::ConnectedClient);
  // Without the connection manager, the two ends swap their addresses over any network that joins them.
  const bool over_control = known->control && !known->answers_udp;
  config.peer = over_control ? *known->control : known->listener;
  config.source = over_control ? peers_->control_source(config.peer) : port_.site().address;
  config.port = known->contact.rc_port;
  if (tos != 0) config.path.tos = tos;
  if (port_.priority_of(tos) != 0 && !port_.abilities().connection_manager)
    config.path.sl = port_.priority_of(tos);
  return config;
}

bool Connector::call(std::uint32_t peer, std::uint8_t tos, Called called) {
  std::optional<NodeConfig> config = config_to(peer, tos);
  if (!config) return false;
  std::unique_ptr<Backend> backend = port_.provider().create_backend(*config);
  start(std::move(*config), std::move(backend), std::move(called));
  return true;
}

// To the peer it looks like a refusal, and to the leader like a blocked path.
void Connector::note_lack_of_memory(const Node& node) {
  Findings problems = node.findings();
  if (problems.empty() || problems.front().cause != cause::memlock_limit) return;
  most_calls_ = 1;
  // Beside other calls, a later pass may yet find room.
  const bool is_for_good = sessions_.size() == 1;
  problems.front().severity = is_for_good ? Severity::Error : Severity::Warning;
  problems.front().message = "An RC connection lacked memory. " + problems.front().message;
  port_.add_finding(std::move(problems.front()));
  if (is_for_good) loop_.post(lifetime_.guard([this] { listener_.reset(); }));
}

void Connector::start(NodeConfig config, std::unique_ptr<Backend> backend, Called called) {
  const auto session = sessions_.emplace(sessions_.end(), loop_, std::move(config), std::move(backend));
  session->pump.emplace(loop_, session->node, session->rally, Polling::Sleep, false,
                        [this, session, called = std::move(called)] {
                          note_lack_of_memory(session->node);
                          if (called)
                            called(detail_of(session->node, session->rally, session->pump->failure()));
                          loop_.post(lifetime_.guard([this, session] { sessions_.erase(session); }));
                        });
}

std::unique_ptr<TrialTask> make_connection_task(Connector& connector) {
  return std::make_unique<Connections>(connector);
}

}  // namespace cm
