// Joins multicast groups, to receive from them and to send to them, on the caller's io_context.
#pragma once

#include <cm/socket.hpp>

namespace cm {

enum class JoinMode {
  Receive,
  SendAndReceive,  ///< It may hear its own datagrams.
  SendOnly,        ///< A send-only join: the fabric brings none of the group's traffic to this port.
};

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
  /// The longest that a receive, a send or a flush waits. Zero is no limit.
  std::chrono::milliseconds wait_limit = {};
  JoinMode mode = JoinMode::Receive;
  /// Further groups of the same family. Positions count from 0, beginning with `group` if that is set.
  std::vector<std::string> groups = {};
  /// Makes each join source-specific, so that only these numeric addresses are heard. It needs "ip", or RoCE
  /// v2 and the mode `Receive`.
  std::vector<std::string> senders = {};
  Tunables tunables = {};
};

using JoinResult = OpenResult;

/// An operation that its mode does not allow fails with `std::errc::operation_not_supported`.
class Group : public Socket {
 public:
  explicit Group(asio::io_context& context) : Socket(context) {}

  /// Joins all the groups or none, and completes with `void(std::error_code, JoinResult)`. Fails with
  /// `std::errc::already_connected` unless this object is new, closed or has failed.
  template <asio::completion_token_for<void(std::error_code, JoinResult)> Token>
  auto async_join(JoinOptions options, Token&& token) {
    return detail::initiate<JoinResult>(executor(), std::forward<Token>(token),
                                        [this, options = std::move(options)](auto completion) {
                                          this->start_join(options, std::move(completion));
                                        });
  }

 private:
  void start_join(const JoinOptions& options, detail::Owed<JoinResult> completion);
};

}  // namespace cm
