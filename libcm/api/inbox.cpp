#include "api/inbox.hpp"

#include "core/exhaustion.hpp"

namespace cm {

template <class Result>
void Inbox::start(Pending<Result>& slot, Pending<Result> operation) {
  if (is_pending()) return operation.finish(make_error_code(std::errc::operation_in_progress));
  end_loan();
  slot = std::move(operation);
  advance();
  const Duration limit = lanes_.plan().wait_limit;
  deadline_ = is_pending() && limit != Duration::zero() ? Clock::now() + limit : never;
}

void Inbox::start(Pending<Batch> operation) {
  start(copying_, std::move(operation));
}

void Inbox::start(Pending<BorrowedBatch> operation) {
  start(borrowing_, std::move(operation));
}

void Inbox::advance(bool at_once) {
  if (!is_pending() || lanes_.phase() == LaneSet::Phase::Opening) return;
  if (lanes_.phase() != LaneSet::Phase::Open) return refuse(lanes_.refusal(), lanes_.failure());
  if (!lanes_.plan().receives()) return refuse(make_error_code(std::errc::operation_not_supported));
  try {
    if (!take(&Lane::receive_or_sleep)) return lanes_[0].peer_has_left() ? refuse(asio::error::eof) : void();
  } catch (const Failure& failure) {
    return refuse(make_error_code(std::errc::io_error), {unless_out_of_descriptors(failure.finding())});
  }
  if (borrowing_)
    return at_once ? borrowing_.finish_now(borrowed()) : borrowing_.finish_loan(borrowed(), lanes_.buffers());
  at_once ? copying_.finish_now(copied()) : copying_.finish({}, copied());
}

BorrowedBatch Inbox::try_borrow() {
  if (is_pending()) return {};
  end_loan();
  return lanes_.phase() == LaneSet::Phase::Open && take(&Lane::receive) ? borrowed() : BorrowedBatch();
}

// The lanes take turns, so that a busy group cannot starve the replies.
bool Inbox::take(std::span<const Message> (Lane::*receive)()) {
  const std::size_t count = lanes_.size();
  for (std::size_t tried = 0; tried < count && lent_.empty(); ++tried) {
    lane_ = lane_ + 1 < count ? lane_ + 1 : 0;
    if (Lane& lane = lanes_[lane_]; lane.receives()) lent_ = (lane.*receive)();
  }
  return !lent_.empty();
}

bool Inbox::overran() {
  Lane& lane = lanes_[lane_];
  return !lane.is_connection() && lane.channel()->overflowed();
}

BorrowedBatch Inbox::borrowed() {
  if (views_.size() < lent_.size()) views_.resize(lent_.size());
  const std::uint32_t readable = lanes_[lane_].kept_channel().buffer_size();
  MessageView* view = views_.data();
  std::uint32_t position = 0;
  for (const Message& message : lent_)
    *view++ = {{message.data, std::min(message.size, readable)}, message.size, position++};
  taken_ = Clock::now();
  return {{views_.data(), lent_.size()}, lanes_.take_warnings(), overran()};
}

Batch Inbox::copied() {
  BorrowedBatch source = borrowed();
  std::size_t total = 0;
  for (const MessageView& message : source.messages) total += message.bytes.size();
  const auto bytes = std::make_shared<std::vector<std::byte>>();
  bytes->reserve(total);
  Batch batch{.findings = std::move(source.findings), .overrun = source.overrun, .storage = bytes};
  batch.datagrams.reserve(source.messages.size());
  const PathFacts& facts = lanes_[lane_].node().facts();
  for (const MessageView& message : source.messages) {
    Datagram datagram{.bytes = {bytes->data() + bytes->size(), message.bytes.size()},
                      .sender_queue = facts.remote.qpn,
                      .arrival = arrival_of(message),
                      .size_as_sent = message.size_as_sent};
    bytes->insert(bytes->end(), message.bytes.begin(), message.bytes.end());
    const std::optional<Origin> origin = origin_of(message.position);
    if (origin) {
      datagram.sender_queue = origin->sender.qpn;
      datagram.group = lanes_.position_of(origin->group);
      datagram.reply_to = detail::PlaceOf::sender(origin->sender, lane_);
    }
    if (!batch.datagrams.empty() && batch.datagrams.back().reply_to == datagram.reply_to) {
      datagram.sender = batch.datagrams.back().sender;
    } else {
      datagram.sender = origin ? origin->sender.host_text() : facts.peer_name();
    }
    batch.datagrams.push_back(std::move(datagram));
  }
  end_loan();
  return batch;
}

std::optional<Origin> Inbox::origin_of(std::size_t position) const {
  if (position >= lent_.size() || lanes_[lane_].is_connection()) return std::nullopt;
  return lanes_[lane_].kept_channel().origin(lent_[position]);
}

Recipient Inbox::sender_of(const MessageView& message) const {
  const std::optional<Origin> origin = origin_of(message.position);
  return origin ? detail::PlaceOf::sender(origin->sender, lane_) : Recipient();
}

std::optional<std::size_t> Inbox::group_of(const MessageView& message) const {
  const std::optional<Origin> origin = origin_of(message.position);
  return origin ? lanes_.position_of(origin->group) : std::nullopt;
}

TimePoint Inbox::arrival_of(const MessageView& message) const {
  if (message.position >= lent_.size()) return taken_;
  return lanes_[lane_].kept_channel().arrival_of(lent_[message.position]).value_or(taken_);
}

void Inbox::refuse(std::error_code error, const Findings& findings) {
  copying_.finish(error, {.findings = findings});
  borrowing_.finish(error, {.findings = findings});
}

void Inbox::abandon() {
  copying_ = {};
  borrowing_ = {};
}

}  // namespace cm
