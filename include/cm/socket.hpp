// Sending and receiving, which are the same for a multicast group, a UD peer and an RC connection.
#pragma once

#include <cm/detail/completion.hpp>
#include <cm/finding.hpp>

#include <array>
#include <asio/error.hpp>
#include <asio/io_context.hpp>
#include <chrono>
#include <cstddef>
#include <optional>
#include <span>

namespace cm {

// Later releases may add members at the end of each struct.

/// What few programs need to set. A choice that has no effect where it is used gives a warning.
struct Tunables {
  /// The largest message to send, or to receive whole. Unset: the MTU, or 4096 for RC.
  std::optional<std::uint32_t> message_size = {};
  std::uint32_t send_depth = 128;  ///< Messages that can be on their way out.
  std::uint32_t batch = 32;        ///< The most messages in one post or poll.
  /// The largest message to send inline. Unset: by the device, but 0 for a group.
  std::optional<std::uint32_t> inline_size = {};
  std::optional<std::uint16_t> pkey_index = {};  ///< A slot of the pkey table, in place of `partition`.
  std::optional<std::uint8_t> tos = {};
  std::optional<std::uint8_t> service_level = {};
  std::optional<std::uint8_t> hop_limit = {};
  std::string device = {};  ///< An RDMA device. Empty: by the source address, or the route.
  std::optional<std::uint8_t> device_port = {};
  std::optional<std::uint32_t> gid_index = {};  ///< Under "scm".
};

struct OpenResult {
  std::vector<Finding> findings = {};  ///< Why it failed, first; then warnings.
  std::string device = {};             ///< The RDMA device, or under "ip" the interface.
  std::uint32_t mtu = 0;               ///< The largest message that can be sent.
  std::string peer = {};               ///< Its address. Empty for a group.
  std::uint32_t inline_size = 0;       ///< What the device granted.
};

namespace detail {
class SocketState;
struct PlaceOf;

struct Place {
  enum class Kind : std::uint8_t { Usual, Group, Queue };
  Kind kind = Kind::Usual;
  std::uint8_t service_level = 0;
  std::uint16_t lid = 0;
  std::uint32_t queue = 0;
  std::size_t position = 0;  ///< Of the group, or of the node that heard the queue.
  std::array<std::uint8_t, 16> gid = {};
  bool operator==(const Place&) const = default;
};
}  // namespace detail

/// Where a message goes. It is a plain value, which means something only to the socket that gave it.
class Recipient {
 public:
  /// The socket's peer, or its first group.
  Recipient() = default;
  /// The group at this position of `JoinOptions`.
  static Recipient group(std::size_t position) {
    return Recipient({.kind = detail::Place::Kind::Group, .position = position});
  }

  /// A datagram sender's IP address, GID or LID. Empty for any other recipient.
  std::string address() const;
  /// Its QP number, or under "ip" its UDP port.
  std::uint32_t queue() const { return place_.queue; }
  bool operator==(const Recipient&) const = default;

 private:
  friend struct detail::PlaceOf;
  explicit Recipient(const detail::Place& place) : place_(place) {}
  detail::Place place_;
};

struct Datagram {
  std::span<const std::byte> bytes = {};  ///< Valid while its batch, or a copy of that, exists.
  std::string sender = {};                ///< Its IP address or GID; on InfiniBand it may be "LID 7".
  std::uint32_t sender_queue = 0;         ///< Its QP number, or under "ip" its UDP port.
  /// Under "ip", when the kernel took it in. Over RDMA, when the library took its batch from the queue.
  std::chrono::steady_clock::time_point arrival = {};
  std::optional<std::size_t> group =
      {};  ///< Its group's position. Unset if it was sent to this socket alone.
  Recipient reply_to = {};
  std::uint32_t size_as_sent = 0;  ///< More than `bytes` has, if it was above `message_size`.
};

struct Batch {
  std::vector<Datagram> datagrams = {};  ///< At least one, unless the receive failed.
  /// Why the receive failed, first; then what is new since the last result, such as a flap and a rejoin.
  std::vector<Finding> findings = {};
  bool overrun = false;  ///< The queue may have been full, so that datagrams were dropped on this host.
  std::shared_ptr<const void> storage = {};  ///< Owns the bytes.
};

struct MessageView {
  std::span<const std::byte> bytes = {};
  std::uint32_t size_as_sent = 0;
  std::uint32_t position = 0;  ///< In its batch.
};

/// Messages that still lie where the device put them. They are valid until the socket next receives, borrows,
/// closes or opens. The other members are as in `Batch`.
struct BorrowedBatch {
  std::span<const MessageView> messages = {};
  std::vector<Finding> findings = {};
  bool overrun = false;
};

struct SendResult {
  std::vector<Finding> findings = {};  ///< Why it failed, first; then warnings that are new.
};

/// Send buffers, to be filled and then given to `Socket::commit`. They hold whatever was last sent from them.
struct SendSlots {
  std::span<std::byte> operator[](std::size_t position) const { return {first + position * stride, size}; }

  std::size_t count = 0;  ///< It may be fewer than were asked for.
  std::vector<Finding> findings = {};
  std::byte* first = nullptr;
  std::size_t stride = 0;
  std::size_t size = 0;
};

/// What `Group`, `UdSocket` and `RcSocket` have in common.
///
/// One thread runs the io_context, which must outlive the socket. Any thread may start an operation, cancel
/// or close: each call takes effect on the io_context, in order. The other members act at once, and so are
/// only for the thread that runs it.
///
/// An operation waits through an opening or a recovery. It fails with
///  - `asio::error::operation_aborted` if it is cancelled, by any type of cancellation;
///  - `std::errc::timed_out` and no findings if it has waited for the options' `wait_limit`;
///  - `std::errc::not_connected` if the socket is not open;
///  - the socket's own error and findings once that has failed, until it is opened again.
/// After the first two, nothing was sent and nothing is lost.
class Socket {
 public:
  /// A socket that was moved from can only be assigned to or destroyed.
  Socket(Socket&& other) noexcept;
  Socket& operator=(Socket&& other) noexcept;

  asio::any_io_executor get_executor() const { return executor(); }

  /// Completes with `void(std::error_code, Batch)`. Fails with `std::errc::operation_in_progress` while
  /// another receive or borrow is pending, and with `asio::error::eof` after the last message of an RC peer
  /// that has left.
  template <asio::completion_token_for<void(std::error_code, Batch)> Token>
  auto async_receive(Token&& token) {
    return detail::initiate<Batch>(executor(), std::forward<Token>(token),
                                   [this](auto completion) { this->start_receive(std::move(completion)); });
  }

  /// The same with no copy: it completes with `void(std::error_code, BorrowedBatch)`.
  template <asio::completion_token_for<void(std::error_code, BorrowedBatch)> Token>
  auto async_borrow(Token&& token) {
    return detail::initiate<BorrowedBatch>(executor(), std::forward<Token>(token), [this](auto completion) {
      this->start_borrow(std::move(completion));
    });
  }

  /// Has no messages where `async_borrow` would wait or fail.
  BorrowedBatch try_borrow();
  /// Of a message that is still borrowed: its `Datagram::reply_to`, `group` and `arrival`.
  Recipient sender_of(const MessageView& message) const;
  std::optional<std::size_t> group_of(const MessageView& message) const;
  std::chrono::steady_clock::time_point arrival_of(const MessageView& message) const;

  /// Copies `bytes` into the send queue once that has room, and completes with `void(std::error_code,
  /// SendResult)`. They must stay valid until then. Sends leave in the order in which they were started.
  /// Fails with `std::errc::message_size` unless there are from 1 to `OpenResult::mtu` bytes, and with
  /// `std::errc::broken_pipe` once an RC peer has left.
  template <asio::completion_token_for<void(std::error_code, SendResult)> Token>
  auto async_send(std::span<const std::byte> bytes, const Recipient& to, Token&& token) {
    return detail::initiate<SendResult>(
        executor(), std::forward<Token>(token),
        [this, bytes, to](auto completion) { this->start_send(bytes, to, std::move(completion)); });
  }
  template <asio::completion_token_for<void(std::error_code, SendResult)> Token>
  auto async_send(std::span<const std::byte> bytes, Token&& token) {
    return async_send(bytes, Recipient(), std::forward<Token>(token));
  }

  /// Lends from 1 to `most` buffers for messages of `size` bytes, with `void(std::error_code, SendSlots)`. It
  /// fails as a send does. Later sends, reserves and flushes wait for the `commit`.
  template <asio::completion_token_for<void(std::error_code, SendSlots)> Token>
  auto async_reserve(std::size_t most, std::size_t size, const Recipient& to, Token&& token) {
    return detail::initiate<SendSlots>(executor(), std::forward<Token>(token),
                                       [this, most, size, to](auto completion) {
                                         this->start_reserve(most, size, to, std::move(completion));
                                       });
  }
  template <asio::completion_token_for<void(std::error_code, SendSlots)> Token>
  auto async_reserve(std::size_t most, std::size_t size, Token&& token) {
    return async_reserve(most, size, Recipient(), std::forward<Token>(token));
  }

  /// Has no slots where `async_reserve` would wait or fail.
  SendSlots try_reserve(std::size_t most, std::size_t size, const Recipient& to = {});
  /// Sends the first `count` of the reserved slots in one post, and gives back the rest. False, with nothing
  /// sent, if fewer are reserved, or the socket has failed or had to recover since.
  bool commit(std::size_t count);

  /// Completes with `void(std::error_code, SendResult)` when all earlier sends have left this host, or on RC
  /// have reached the peer's. Fails if any since the last flush did not.
  template <asio::completion_token_for<void(std::error_code, SendResult)> Token>
  auto async_flush(Token&& token) {
    return detail::initiate<SendResult>(executor(), std::forward<Token>(token), [this](auto completion) {
      this->start_flush(std::move(completion));
    });
  }

  /// Cancels the pending operations. A socket that is open stays so.
  void cancel();
  /// Cancels them, and leaves or disconnects. It drops sends that were not flushed. Until then an open socket
  /// may keep `io_context::run()` from returning.
  void close();

 protected:
  explicit Socket(asio::io_context& context);
  /// Closes it. Pending operations still complete, as cancelled.
  ~Socket();

  asio::io_context::executor_type executor() const { return context_->get_executor(); }
  const std::shared_ptr<detail::SocketState>& state() const { return state_; }

 private:
  void start_receive(detail::Owed<Batch> completion);
  void start_borrow(detail::Owed<BorrowedBatch> completion);
  void start_send(std::span<const std::byte> bytes, const Recipient& to, detail::Owed<SendResult> completion);
  void start_reserve(std::size_t most, std::size_t size, const Recipient& to,
                     detail::Owed<SendSlots> completion);
  void start_flush(detail::Owed<SendResult> completion);

  asio::io_context* context_;
  std::shared_ptr<detail::SocketState> state_;
};

}  // namespace cm
