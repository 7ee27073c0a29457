#include "api/outbox.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "api/arguments.hpp"
#include "core/text.hpp"

namespace cm {
namespace {

using PlaceKind = detail::Place::Kind;

constexpr Duration pause_of_full_socket = 200us;

Finding peer_hung_up(const Lane& lane) {
  return error(cause::peer_lost,
               fmt::format("{} has closed the connection.", lane.node().facts().peer_name()),
               "Read its own output.");
}

Finding wrong_size(std::size_t size, std::uint32_t mtu) {
  if (size == 0) return error(cause::bad_argument, "The message is empty.", "Send at least one byte.");
  return error(
             cause::message_too_large,
             fmt::format("The message has {} bytes, and this socket carries {}.", size, mtu),
             "Send smaller messages, or raise `message_size` at both ends. A datagram must also fit the MTU.")
      .with("message_size", size);
}

}  // namespace

void Outgoing::finish(std::error_code error, Findings findings) {
  if (reserving) return reserving.finish(error, {.findings = std::move(findings)});
  plain.finish(error, {std::move(findings)});
}

void Outbox::start(Outgoing&& operation) {
  if (queue_.empty() && serve(operation)) return;
  operation.deadline = deadline_after(Clock::now(), lanes_.plan().wait_limit);
  queue_.push_back(std::move(operation));
}

void Outbox::advance() {
  if (retry_ != never) push_stragglers();
  while (!queue_.empty() && serve(queue_.front())) queue_.pop_front();
}

bool Outbox::serve(Outgoing& operation) {
  if (const std::error_code refusal = lanes_.refusal()) {
    operation.finish(refusal, lanes_.failure());
    return true;
  }
  if (lanes_.phase() == LaneSet::Phase::Opening || is_lending()) return false;
  try {
    if (!lanes_.plan().sends) throw Refusal{make_error_code(std::errc::operation_not_supported)};
    if (operation.is_flush) return serve_flush(operation);
    Lane& lane = lane_for(operation.most, operation.size, operation.to);
    SendSlots slots = lend(lane, operation.most, operation.size, operation.to);
    if (slots.count == 0) {
      sleep(lane);
      slots = lend(lane, operation.most, operation.size, operation.to);  // What left before it was armed.
      if (slots.count == 0) return false;
    }
    if (operation.reserving) {
      slots.findings = lanes_.take_warnings();
      operation.reserving.finish_loan(std::move(slots), lanes_.buffers());
      return true;
    }
    std::memcpy(slots.first, operation.bytes, operation.size);
    post(1);
    operation.finish({}, lanes_.take_warnings());
  } catch (Refusal& refusal) {
    operation.finish(refusal.error, std::move(refusal.findings));
  } catch (const Failure& failure) {
    operation.finish(error_code_of({failure.finding()}), {failure.finding()});
  }
  return true;
}

bool Outbox::serve_flush(Outgoing& operation) {
  std::uint64_t failures = 0;
  std::optional<Finding> problem;
  for (std::size_t at = 0; at < lanes_.size(); ++at) {
    Lane& lane = lanes_[at];
    const Channel& channel = lane.kept_channel();
    if (!has_confirmed_all(lane) && !lane.peer_has_left()) {
      sleep(lane);
      if (!has_confirmed_all(lane)) return false;
    }
    if (lane.is_connection() && channel.sends().confirmed < channel.sends().posted) {
      if (!lane.peer_has_left()) return false;  // The node is about to say whether it has, or else to fail.
      throw Refusal{make_error_code(std::errc::broken_pipe), {peer_hung_up(lane)}};
    }
    failures += channel.sends().failed;
    if (channel.send_problem()) problem = channel.send_problem();
  }
  const std::uint64_t fresh = failures - std::exchange(failures_flushed_, failures);
  if (fresh > 0) {
    problem->message = fmt::format("{} failed. {}", count_of(fresh, "send"), problem->message);
    problem->evidence.push_back({"failed_sends", static_cast<std::int64_t>(fresh)});
    fail(std::move(*problem));
  }
  operation.finish({}, lanes_.take_warnings());
  return true;
}

bool Outbox::has_confirmed_all(Lane& lane) {
  const SendCounts& sends = lane.kept_channel().sends();
  // Each call collects only so many.
  for (std::uint64_t before = 0; lane.channel() != nullptr && sends.outstanding() != before;) {
    before = sends.outstanding();
    lane.channel()->confirm();
    lane.check_fault();
  }
  return sends.outstanding() == 0;
}

Lane& Outbox::lane_for(std::size_t most, std::size_t size, const Recipient& to) {
  if (size == 0 || size > lanes_.mtu())
    throw Refusal{make_error_code(std::errc::message_size), {wrong_size(size, lanes_.mtu())}};
  const detail::Place& place = detail::PlaceOf::recipient(to);
  const bool is_group = place.kind == PlaceKind::Group;
  const std::size_t places = is_group ? lanes_.plan().node.groups.size() : lanes_.size();
  if (most == 0) fail(error(cause::bad_argument, "No slots were asked for.", "Ask for at least one."));
  if (place.position >= places || (place.kind == PlaceKind::Queue && lanes_[0].is_connection())) {
    fail(error(cause::bad_argument, "This socket has no such recipient.",
               "Name one of its own groups, or a sender that it has heard."));
  }
  Lane& lane = lanes_[is_group ? 0 : place.position];
  if (lane.peer_has_left()) throw Refusal{make_error_code(std::errc::broken_pipe), {peer_hung_up(lane)}};
  return lane;
}

Destination Outbox::destination_for(Lane& lane, const Recipient& to) const {
  const detail::Place& place = detail::PlaceOf::recipient(to);
  if (place.kind == PlaceKind::Queue) return lane.destination_for(detail::PlaceOf::queue(place));
  if (lane.node().config().role != Role::DatagramServer) return static_cast<Destination>(place.position);
  const std::optional<QueueAddress> client = lane.client();
  if (!client) throw Refusal{make_error_code(std::errc::destination_address_required)};
  return lane.destination_for(*client);
}

SendSlots Outbox::lend(Lane& lane, std::size_t most, std::size_t size, const Recipient& to) {
  Channel* channel = lane.channel();
  if (channel == nullptr) return {};
  const Destination destination = destination_for(lane, to);
  const auto bytes = static_cast<std::uint32_t>(size);
  const SendBuffers buffers =
      channel->reserve(static_cast<std::uint32_t>(std::min<std::size_t>(most, UINT32_MAX)), bytes);
  lane.check_fault();
  loan_ = {&lane, destination, buffers.count, bytes, lane.node().recoveries()};
  return {.count = buffers.count, .first = buffers.first, .stride = buffers.stride, .size = size};
}

SendSlots Outbox::try_reserve(std::size_t most, std::size_t size, const Recipient& to) {
  if (lanes_.phase() != LaneSet::Phase::Open || !lanes_.plan().sends || is_lending() || !queue_.empty())
    return {};
  try {
    SendSlots slots = lend(lane_for(most, size, to), most, size, to);
    if (slots.count > 0) slots.findings = lanes_.take_warnings();
    return slots;
  } catch (const Refusal&) {
    return {};
  } catch (const Failure&) {
    return {};
  }
}

bool Outbox::commit(std::size_t count) {
  const bool sent = post(count);
  if (!queue_.empty()) advance();
  return sent;
}

bool Outbox::post(std::size_t count) {
  const Loan loan = std::exchange(loan_, {});
  if (count == 0) return true;
  Channel* channel = count <= loan.count ? loan.lane->channel() : nullptr;
  if (channel == nullptr || channel->fault() || loan.recoveries != loan.lane->node().recoveries() ||
      loan.lane->peer_has_left()) {
    return false;
  }
  const std::uint64_t failed = channel->sends().failed;
  channel->send(static_cast<std::uint32_t>(count), loan.size, loan.destination);
  loan.lane->check_fault();
  if (channel->sends().failed != failed || channel->fault())
    lanes_.warn(channel->fault() ? *channel->fault() : *channel->send_problem());
  // A device sends by itself, but what a UDP socket did not take waits for another call.
  if (channel->sends().outstanding() > 0 && loan.lane->node().facts().port->transport == Transport::Ip)
    sleep(*loan.lane);
  return true;
}

void Outbox::sleep(Lane& lane) {
  if (!lane.sleep_for_sends()) retry_ = std::min(retry_, Clock::now() + pause_of_full_socket);
}

void Outbox::push_stragglers() {
  retry_ = never;
  for (std::size_t at = 0; at < lanes_.size(); ++at) {
    if (!has_confirmed_all(lanes_[at])) sleep(lanes_[at]);
  }
}

TimePoint Outbox::deadline() const {
  return queue_.empty() ? retry_ : std::min(retry_, queue_.front().deadline);
}

void Outbox::expire(TimePoint now) {
  for (; !queue_.empty() && queue_.front().deadline <= now; queue_.pop_front())
    queue_.front().finish(make_error_code(std::errc::timed_out));
}

void Outbox::abort(std::uint64_t id) {
  const auto found = std::ranges::find_if(queue_, [id](const Outgoing& operation) {
    return operation.plain.is(id) || operation.reserving.is(id);
  });
  if (found == queue_.end()) return;
  found->finish(asio::error::operation_aborted);
  queue_.erase(found);
  advance();
}

void Outbox::abort_all() {
  for (Outgoing& operation : queue_) operation.finish(asio::error::operation_aborted);
  queue_.clear();
}

void Outbox::forget() {
  loan_ = {};
  failures_flushed_ = 0;
  retry_ = never;
}

}  // namespace cm
