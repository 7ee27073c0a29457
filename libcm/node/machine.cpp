#include "node/machine.hpp"

#include <fmt/format.h>

#include "node/verify.hpp"

namespace cm {

Action Machine::handle(Event event) {
  using Kind = Event::Kind;
  if (has_ended()) return Action::None;
  if (event.kind == Kind::Cancel) return enter(State::Closed, Action::Release);
  if (state_ == State::Idle && event.kind != Kind::Close)
    return event.kind == Kind::Start ? start() : Action::None;
  if (state_ == State::Draining) {
    // The test is over: whatever ends the wait, the node closes.
    const bool ends_wait = event.kind == Kind::StepDone || event.kind == Kind::PeerClosed ||
                           event.kind == Kind::Timeout || event.kind == Kind::Failure;
    return ends_wait ? enter(State::Closed, Action::Release) : Action::None;
  }
  switch (event.kind) {
    case Kind::StepDone: return after_step();
    case Kind::Inspected: return after_inspection(std::move(event.facts));
    case Kind::Progress: return state_ == State::Joining ? Action::KeepWaiting : Action::None;
    case Kind::Setback: return after_setback(std::move(event.finding));
    case Kind::Failure:
      // A device that cannot recover says so, beside what broke.
      if (recovering_ && event.finding.cause == cause::unsupported) {
        problem_->message += ' ' + event.finding.message;
        return end_with(*problem_);
      }
      // While a link is down any step may fail, in any words.
      if (recovering_ && event.finding.cause != cause::device_removed)
        return after_setback(std::move(event.finding));
      return end_with(std::move(event.finding));
    case Kind::Timeout: return after_timeout();
    case Kind::OutOfPatience:
      out_of_patience_ = true;
      return state_ == State::Pausing ? end_with(*problem_) : Action::None;
    case Kind::MembershipLost:
    case Kind::QueueBroken: return recover(std::move(event));
    case Kind::PeerClosed:
      // Not a failure yet: the peer's last message may still be in the completion queue.
      peer_closed_ = true;
      return Action::None;
    case Kind::Close:
      return state_ == State::Ready ? enter(State::Draining, Action::Drain)
                                    : enter(State::Closed, Action::Release);
    default: return Action::None;
  }
}

Action Machine::enter(State state, Action action) {
  state_ = state;
  return action;
}

Action Machine::start() {
  // A listener's request comes with its addresses resolved.
  return is_server(config_.role) ? enter(State::Verifying, Action::Inspect)
                                 : enter(State::Binding, Action::Bind);
}

Action Machine::after_step() {
  const Role role = config_.role;
  switch (state_) {
    case State::Binding: {
      const bool ip_group = is_multicast(role) && config_.groups.front().is_multicast() &&
                            config_.groups.front().family() != Address::Family::InfiniBand;
      if (is_client(role) || ip_group) return enter(State::ResolvingAddress, Action::ResolveAddress);
      return enter(State::Verifying, Action::Inspect);
    }
    case State::ResolvingAddress:
      if (is_client(role)) return enter(State::ResolvingRoute, Action::ResolveRoute);
      return enter(State::Verifying, Action::Inspect);
    case State::ResolvingRoute: return enter(State::Verifying, Action::Inspect);
    case State::InitializingQp:
      repair_needed_ = false;
      if (is_multicast(role)) return enter(State::Joining, Action::Join);
      if (recovering_ || role == Role::DatagramPort) return enter(State::CheckingPeer, Action::Inspect);
      return is_client(role) ? enter(State::Connecting, Action::Connect)
                             : enter(State::Accepting, Action::Accept);
    case State::Joining:
    case State::Connecting:
    case State::Accepting: return enter(State::CheckingPeer, Action::Inspect);
    default: return Action::None;
  }
}

Action Machine::after_inspection(PathFacts facts) {
  if (state_ != State::Verifying && state_ != State::CheckingPeer) return Action::None;
  facts_ = std::move(facts);
  try {
    if (state_ == State::Verifying) {
      verify_path(config_, facts_);
      return enter(State::InitializingQp, Action::CreateQueue);
    }
    for (Finding& finding : check_peer(config_, facts_)) add_once(warnings_, std::move(finding));
  } catch (const Failure& failure) {
    return end_with(failure.finding());
  }
  // Such a program speaks none of a test's protocol, just as a stock peer does not.
  if (config_.plan.is_test() && facts_.peer && !facts_.peer->plan.is_test()) facts_.peer.reset();
  // The queue broke again while the node was rejoining.
  if (repair_needed_) return enter(State::InitializingQp, Action::RepairQueue);
  recovering_ = false;
  problem_.reset();
  return enter(State::Ready, Action::Run);
}

Action Machine::after_setback(Finding finding) {
  if (state_ == State::Pausing) return Action::None;
  note_problem(std::move(finding));
  const bool may_retry =
      recovering_ || (is_client(config_.role) && config_.patience && state_ != State::Ready);
  if (!may_retry || out_of_patience_) return end_with(*problem_);
  return enter(State::Pausing, recovering_ ? Action::Pause : Action::ReleaseAndPause);
}

Action Machine::after_timeout() {
  if (state_ == State::Ready) return Action::None;
  if (state_ != State::Pausing) return recovering_ ? after_setback({}) : end_with(timeout_finding());
  if (!recovering_) {
    peer_closed_ = false;
    return start();
  }
  return repair_needed_ ? enter(State::InitializingQp, Action::RepairQueue)
                        : enter(State::Joining, Action::Join);
}

Action Machine::recover(Event event) {
  const bool broken = event.kind == Event::Kind::QueueBroken;
  if (!broken && !is_multicast(config_.role)) return Action::None;
  if (recovering_) {
    note_problem(std::move(event.finding));
    repair_needed_ = repair_needed_ || broken;
    // Past the join, nothing else would bring the membership back.
    return !broken && state_ == State::CheckingPeer ? enter(State::Joining, Action::Join) : Action::None;
  }
  // An RC connection cannot be mended from one end.
  if (state_ != State::Ready || is_connected(config_.role)) return end_with(std::move(event.finding));
  problem_ = std::move(event.finding);
  recovering_ = true;
  repair_needed_ = broken;
  out_of_patience_ = false;
  return broken ? enter(State::InitializingQp, Action::RepairQueue) : enter(State::Joining, Action::Join);
}

void Machine::note_problem(Finding finding) {
  // What began a recovery says more than the way that one of its steps failed. But a work request may fail,
  // with no reason, just before the port's event gives one.
  const bool names_the_reason = finding.cause == cause::port_down || finding.cause == cause::pkey_missing;
  if (!recovering_ || (names_the_reason && problem_->cause == cause::system_error))
    problem_ = std::move(finding);
}

Action Machine::end_with(Finding finding) {
  problem_ = std::move(finding);
  const bool unanswered = is_server(config_.role) && !recovering_ &&
                          (state_ == State::Verifying || state_ == State::InitializingQp);
  recovering_ = false;
  return enter(State::Failed, unanswered ? Action::RejectAndRelease : Action::Release);
}

Finding Machine::timeout_finding() const {
  const std::string peer = is_client(config_.role) ? config_.peer.text() : facts_.peer_name();
  const auto after = [&](const char* cause, const std::string& what, const std::string& fix) -> Finding {
    return error(cause, fmt::format("{} within {:g} s.", what, to_seconds(config_.timeout)), fix);
  };
  if (state_ == State::ResolvingAddress && is_client(config_.role)) {
    return after(cause::peer_unreachable, peer + " did not answer",
                 "Check the address, and that the host is up.");
  }
  switch (state_) {
    case State::ResolvingRoute:
      return after(cause::peer_unreachable, "No path to " + peer + " was found",
                   "On InfiniBand, run `fabcheck subnet`.");
    case State::Joining:
      return after(cause::no_subnet_manager, "The join was not answered",
                   "On InfiniBand, run `fabcheck subnet`.");
    case State::Connecting:
    case State::Accepting:
      return after(
          cause::peer_unreachable, peer + " has an address, but did not finish connecting",
          check_both_ways(facts_.port ? std::optional(facts_.port->transport) : std::nullopt) +
              " On a lossy path raise --timeout at both ends: a lost request is repeated only every 4 s.");
    default:
      return after(cause::system_error, "A set-up step on this host did not finish",
                   "Run `fabcheck doctor`.");
  }
}

}  // namespace cm
