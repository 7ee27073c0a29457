#include "node/node.hpp"

#include <fmt/format.h>

#include "core/exhaustion.hpp"

namespace cm {
namespace {

constexpr Duration pause_between_tries = 100ms;
constexpr std::size_t most_recoveries_listed = 16;

}  // namespace

Node::Node(EventLoop& loop, NodeConfig config, std::unique_ptr<Backend> backend)
    : loop_(loop), config_(std::move(config)), backend_(std::move(backend)) {
  // Events always go through the loop, so that a backend is never released under its own handler.
  backend_->attach(config_, [this](Event event) { post(std::move(event)); });
  if (config_.patience) {
    patience_.start(deadline_after(Clock::now(), *config_.patience),
                    [this] { handle({Event::Kind::OutOfPatience}); });
  }
  post({Event::Kind::Start});
}

Node::~Node() {
  backend_->release();
}

void Node::close() {
  handle({Event::Kind::Close});
}

void Node::cancel() {
  handle({Event::Kind::Cancel});
}

void Node::report_fault(Finding fault) {
  loop_.post(lifetime_.guard([this, fault = std::move(fault), recoveries = recoveries_] {
    // A fault from before the latest recovery has been dealt with.
    if (recoveries == recoveries_ && state() == State::Ready) handle({Event::Kind::QueueBroken, fault});
  }));
}

std::unique_lock<std::mutex> Node::lock() {
  const std::lock_guard turn(gate_);
  return std::unique_lock(mutex_);
}

Findings Node::findings() const {
  Findings findings;
  if (machine_.problem()) findings.push_back(*machine_.problem());
  findings.insert(findings.end(), machine_.warnings().begin(), machine_.warnings().end());
  findings.insert(findings.end(), recovered_from_.begin(), recovered_from_.end());
  return findings;
}

void Node::post(Event event) {
  if (event.kind == Event::Kind::Failure) event.finding = unless_out_of_descriptors(std::move(event.finding));
  loop_.post(lifetime_.guard([this, event = std::move(event)]() mutable { handle(std::move(event)); }));
}

void Node::handle(Event event) {
  const auto held = lock();
  const bool was_recovering = machine_.is_recovering();
  const std::optional<Finding> earlier_problem = machine_.problem();
  if (state() == State::Joining && event.kind == Event::Kind::StepDone && !was_ready_) {
    join_time_ = Clock::now() - step_began_;
  }
  const Action action = machine_.handle(std::move(event));
  note_progress(was_recovering, earlier_problem);
  try {
    perform(action);
  } catch (const std::exception& thrown) {
    post({Event::Kind::Failure, finding_of(thrown)});
  }
  if (on_change_) on_change_();
}

void Node::note_progress(bool was_recovering, const std::optional<Finding>& earlier_problem) {
  const TimePoint now = Clock::now();
  if (machine_.is_recovering() && !was_recovering) {
    recovery_began_ = now;
    patience_.start(now + config_.timeout, [this] { handle({Event::Kind::OutOfPatience}); });
  }
  if (state() != State::Ready) return;
  if (!std::exchange(was_ready_, true)) ready_since_ = now;
  if (!was_recovering || ++recoveries_ > most_recoveries_listed) return;
  const double start = to_seconds(recovery_began_ - ready_since_);
  const double length = to_seconds(now - recovery_began_);
  recovered_from_.push_back(
      warning(earlier_problem->cause,
              fmt::format("{} That was {:.1f} s into the run; the node was ready again {:.2f} s later.",
                          earlier_problem->message, start, length),
              earlier_problem->fix)
          .with("start_seconds", start)
          .with("length_seconds", length));
}

void Node::perform(Action action) {
  if (action == Action::None) return;
  const TimePoint now = Clock::now();
  if (action != Action::KeepWaiting) step_began_ = now;
  if (state() == State::Ready || has_ended()) {
    deadline_.cancel();
    patience_.cancel();
  } else {
    deadline_.start(now + (state() == State::Pausing ? pause_between_tries : config_.timeout),
                    [this] { handle({Event::Kind::Timeout}); });
  }
  switch (action) {
    case Action::Bind: return backend_->bind();
    case Action::ResolveAddress: return backend_->resolve_address();
    case Action::ResolveRoute: return backend_->resolve_route();
    case Action::Inspect: return post({Event::Kind::Inspected, {}, inspect()});
    case Action::CreateQueue: return backend_->create_queue();
    case Action::RepairQueue: return backend_->repair_queue();
    case Action::Join: return backend_->join();
    case Action::Connect: return backend_->connect();
    case Action::Accept: return backend_->accept();
    case Action::Drain: return backend_->drain();
    case Action::RejectAndRelease: backend_->reject(); [[fallthrough]];
    case Action::ReleaseAndPause:
    case Action::Release: return keeps_channel_ ? void() : backend_->release();
    case Action::None:
    case Action::KeepWaiting:
    case Action::Run:
    case Action::Pause: return;
  }
}

PathFacts Node::inspect() {
  PathFacts facts = backend_->inspect();
  if (config_.query_group_mtu) facts.group_mtu = config_.query_group_mtu(facts);
  return facts;
}

Endpoint endpoint_of(const PathFacts& facts) {
  const Port& port = *facts.port;
  Endpoint endpoint{.name = facts.local_name(),
                    .host = facts.local_name(),
                    .device = port.device,
                    .transport = std::string(name_of(port.transport)),
                    .pkey = facts.pkey,
                    .active_mtu = port.active_mtu,
                    .inline_size = facts.inline_size,
                    .link = port.link};
  if (port.transport != Transport::Ip) endpoint.port = port.number;
  endpoint.firmware = port.firmware;
  const std::uint64_t guid = port.transport == Transport::InfiniBand && !port.gids.empty()
                                 ? port.gids.front().gid.guid()
                                 : port.node_guid;
  if (guid != 0) endpoint.guid = fmt::format("{:#018x}", guid);
  if (port.transport == Transport::InfiniBand) endpoint.lid = port.lid;
  if (facts.source) endpoint.address = facts.source->text();
  if (facts.gid) {
    endpoint.gid = facts.gid->gid.text();
    endpoint.gid_index = facts.gid->index;
  }
  std::copy_if(port.pkeys.begin(), port.pkeys.end(), std::back_inserter(endpoint.pkeys),
               [](Pkey pkey) { return pkey.is_valid(); });
  return endpoint;
}

}  // namespace cm
