#include "api/lane.hpp"

namespace cm {
namespace {

// When an RC peer hangs up, the queue may be flushed before the event that says why.
constexpr Duration time_to_hear_a_hang_up = 250ms;

bool may_follow_a_hang_up(const Finding& fault) {
  return fault.cause == cause::peer_lost || evidence_of<std::int64_t>(fault, "completion_status") == nullptr;
}

}  // namespace

Lane::Lane(EventLoop& loop, NodeConfig config, std::unique_ptr<Backend> backend, Observer& observer)
    : loop_(loop), observer_(observer), node_(loop, std::move(config), std::move(backend)) {
  node_.on_change([this] {
    if (kept_ == nullptr && node_.channel() != nullptr) {
      kept_ = node_.channel();
      node_.keep_channel();
    }
    asleep_ = fault_noted_ = false;
    observer_.on_change();
  });
}

bool Lane::peer_has_left() const {
  return is_connection() && node_.peer_closed() && (!kept_->fault() || may_follow_a_hang_up(*kept_->fault()));
}

std::span<const Message> Lane::receive() {
  if (channel() == nullptr) return {};
  const std::span<const Message> messages = kept_->receive();
  check_fault();
  if (!first_sender_ && !messages.empty() && node_.config().role == Role::DatagramServer)
    first_sender_ = kept_->origin(messages.front()).sender;
  return messages;
}

std::span<const Message> Lane::receive_or_sleep() {
  if (asleep_) return {};
  std::span<const Message> messages = receive();
  if (!messages.empty() || channel() == nullptr || kept_->fault()) return messages;
  arm(false);
  messages = receive();  // What arrived before it was armed.
  if (messages.empty()) {
    watch();
    asleep_ = true;
  }
  return messages;
}

bool Lane::sleep_for_sends() {
  if (channel() == nullptr || kept_->fault()) return true;
  const bool can_tell = arm(true);
  check_fault();
  if (can_tell) watch();
  return can_tell;
}

// Reading the wake-up is a system call. Here it comes after the program has answered, and not before.
bool Lane::arm(bool for_sends) {
  if (std::exchange(was_woken_, false)) kept_->woken();
  return kept_->arm(for_sends);
}

void Lane::watch() {
  // The watch makes the descriptor non-blocking, which `woken` relies on.
  if (!watch_) watch_.emplace(loop_, kept_->descriptor());
  watch_->when_readable([this] {
    asleep_ = false;
    was_woken_ = true;
    observer_.on_wake();
  });
}

void Lane::check_fault() {
  if (!kept_->fault() || std::exchange(fault_noted_, true)) return;
  if (!is_connection() || !may_follow_a_hang_up(*kept_->fault())) return node_.report_fault(*kept_->fault());
  grace_.start(Clock::now() + time_to_hear_a_hang_up, [this] {
    if (!peer_has_left()) node_.report_fault(*kept_->fault());
  });
}

Destination Lane::destination_for(const QueueAddress& address) {
  if (!last_destination_ || last_destination_->first != address)
    last_destination_ = {address, kept_->destination_for(address, std::nullopt)};
  return last_destination_->second;
}

std::optional<QueueAddress> Lane::client() const {
  return node_.facts().remote.qpn != 0 ? node_.facts().remote : first_sender_;
}

}  // namespace cm
