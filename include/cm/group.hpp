// Joins a multicast group and receives from it, on the caller's io_context.
#pragma once

#include <cm/detail/completion.hpp>
#include <cm/finding.hpp>

#include <asio/io_context.hpp>
#include <chrono>
#include <cstddef>
#include <optional>
#include <span>

namespace cm {

// Later releases may add members at the end of each struct.

struct JoinOptions {
  std::string group = {};        ///< A numeric IPv4 or IPv6 multicast address.
  std::string source = {};       ///< The numeric local address, which chooses the device. Empty: by route.
  std::string provider = "cma";  ///< "cma" for RDMA, or "ip" for the kernel's UDP.
  std::uint16_t port = 7175;     ///< The UDP port under "ip".
  std::optional<std::uint16_t> partition = {};  ///< A pkey, such as 0x8001.
  std::uint32_t queue_depth = 256;              ///< Datagrams that can wait between receives, roughly.
  /// For each step of a join, and for a whole rejoin after a flap.
  std::chrono::milliseconds timeout = std::chrono::seconds(5);
};

struct JoinResult {
  std::vector<Finding> findings = {};  ///< Why the join failed, first; then warnings.
  std::string device = {};             ///< The RDMA device, or under "ip" the interface.
  std::uint32_t mtu = 0;               ///< The largest payload that the port carries.
};

struct Datagram {
  std::span<const std::byte> bytes = {};  ///< Valid while its batch, or a copy of that, exists.
  std::string sender = {};                ///< Its IP address or GID.
  std::uint32_t sender_queue = 0;         ///< Its QP number, or under "ip" its UDP port.
};

struct Batch {
  std::vector<Datagram> datagrams = {};  ///< At least one, unless the receive failed.
  /// Why the receive failed, first; then what is new since the last batch, such as a flap and a rejoin.
  std::vector<Finding> findings = {};
  bool overrun = false;  ///< The queue may have been full, so that datagrams were dropped on this host.
  std::shared_ptr<const void> storage = {};  ///< Owns the bytes.
};

/// One thread runs the io_context, which must outlive the group. Any thread may call the members: each call
/// takes effect on the io_context, in order.
///
/// An operation that is cancelled completes with `asio::error::operation_aborted`. Every type of
/// per-operation cancellation is honoured: a cancelled join leaves no membership, and a cancelled receive
/// loses nothing.
class Group {
 public:
  explicit Group(asio::io_context& context);
  /// Closes the group. Pending operations still complete, as cancelled.
  ~Group();
  /// A group that was moved from can only be assigned to or destroyed.
  Group(Group&& other) noexcept;
  Group& operator=(Group&& other) noexcept;

  asio::any_io_executor get_executor() const;

  /// Completes with `void(std::error_code, JoinResult)`. Fails with `std::errc::already_connected` unless the
  /// group is new, closed or has failed.
  template <asio::completion_token_for<void(std::error_code, JoinResult)> Token>
  auto async_join(JoinOptions options, Token&& token) {
    return detail::initiate<JoinResult>(get_executor(), std::forward<Token>(token),
                                        [this, options = std::move(options)](auto completion) {
                                          this->start_join(options, std::move(completion));
                                        });
  }

  /// Completes with `void(std::error_code, Batch)`, waiting through a join or a rejoin. Fails with
  /// `std::errc::not_connected` outside a group, and `std::errc::operation_in_progress` while another receive
  /// is pending. Once the membership has failed, so does every receive until the next join.
  template <asio::completion_token_for<void(std::error_code, Batch)> Token>
  auto async_receive(Token&& token) {
    return detail::initiate<Batch>(get_executor(), std::forward<Token>(token),
                                   [this](auto completion) { this->start_receive(std::move(completion)); });
  }

  /// Cancels the pending operations, and keeps a membership that it has.
  void cancel();
  /// Cancels them and leaves. Until then a member may keep `io_context::run()` from returning.
  void close();

 private:
  void start_join(const JoinOptions& options, std::unique_ptr<detail::Completion<JoinResult>> completion);
  void start_receive(std::unique_ptr<detail::Completion<Batch>> completion);

  class Member;
  std::shared_ptr<Member> member_;
};

}  // namespace cm
