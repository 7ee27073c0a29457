// The public members of the sockets, which hand each call to the state.
#include "api/socket_state.hpp"

namespace cm {

using detail::SocketState;

std::string Recipient::address() const {
  return place_.kind == detail::Place::Kind::Queue ? detail::PlaceOf::queue(place_).host_text() : "";
}

Socket::Socket(asio::io_context& context)
    : context_(&context), state_(std::make_shared<SocketState>(context)) {}

Socket::~Socket() {
  if (state_) Actor::post(std::move(state_), &SocketState::close);
}

Socket::Socket(Socket&& other) noexcept = default;

Socket& Socket::operator=(Socket&& other) noexcept {
  Socket replaced(std::move(other));
  context_ = replaced.context_;
  state_.swap(replaced.state_);
  return *this;
}

void Socket::cancel() {
  Actor::post(state_, &SocketState::cancel);
}

void Socket::close() {
  Actor::post(state_, &SocketState::close);
}

void Socket::start_receive(detail::Owed<Batch> completion) {
  Actor::call(state_, [operation = state_->begin(std::move(completion))](SocketState& self) mutable {
    self.receive(std::move(operation));
  });
}

void Socket::start_borrow(detail::Owed<BorrowedBatch> completion) {
  Actor::call(state_, [operation = state_->begin(std::move(completion))](SocketState& self) mutable {
    self.receive(std::move(operation));
  });
}

BorrowedBatch Socket::try_borrow() {
  return state_->try_borrow();
}

Recipient Socket::sender_of(const MessageView& message) const {
  return state_->inbox().sender_of(message);
}

std::optional<std::size_t> Socket::group_of(const MessageView& message) const {
  return state_->inbox().group_of(message);
}

TimePoint Socket::arrival_of(const MessageView& message) const {
  return state_->inbox().arrival_of(message);
}

namespace {

void start_outgoing(const std::shared_ptr<SocketState>& state, Outgoing&& outgoing) {
  Actor::call(state, [operation = std::move(outgoing)](SocketState& self) mutable {
    self.send(std::move(operation));
  });
}

}  // namespace

void Socket::start_send(std::span<const std::byte> bytes, const Recipient& to,
                        detail::Owed<SendResult> completion) {
  start_outgoing(
      state_,
      {.plain = state_->begin(std::move(completion)), .bytes = bytes.data(), .size = bytes.size(), .to = to});
}

void Socket::start_reserve(std::size_t most, std::size_t size, const Recipient& to,
                           detail::Owed<SendSlots> completion) {
  start_outgoing(state_,
                 {.reserving = state_->begin(std::move(completion)), .most = most, .size = size, .to = to});
}

void Socket::start_flush(detail::Owed<SendResult> completion) {
  start_outgoing(state_, {.plain = state_->begin(std::move(completion)), .is_flush = true});
}

SendSlots Socket::try_reserve(std::size_t most, std::size_t size, const Recipient& to) {
  return state_->try_reserve(most, size, to);
}

bool Socket::commit(std::size_t count) {
  return state_->commit(count);
}

void Group::start_join(const JoinOptions& options, detail::Owed<JoinResult> completion) {
  Actor::post(state(), [options, operation = state()->begin(std::move(completion))](
                           SocketState& self) mutable { self.join(options, std::move(operation)); });
}

void detail::start_connect(const std::shared_ptr<SocketState>& socket, Service service,
                           const PeerOptions& options, Owed<OpenResult> completion) {
  const Role role = service == Service::Rc ? Role::ConnectedClient : Role::DatagramClient;
  Actor::post(socket, [options, role, operation = socket->begin(std::move(completion))](
                          SocketState& self) mutable { self.connect(options, role, std::move(operation)); });
}

}  // namespace cm
