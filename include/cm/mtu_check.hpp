// Measures the MTU between every pair of a list of hosts, as `fabcheck mesh --only mtu` does.
#pragma once

#include <cm/detail/completion.hpp>
#include <cm/finding.hpp>

#include <asio/io_context.hpp>
#include <chrono>
#include <optional>

namespace cm {

// Later releases may add members at the end of each struct.

struct MtuOptions {
  std::string hosts = {};        ///< A list such as "gpu[01-16]", or "@FILE". The first host leads.
  std::string self = {};         ///< Which of them this is. Empty: found by host name or address.
  std::string provider = "cma";  ///< "cma", "scm" or "ip".
  std::uint16_t port = 7176;     ///< The leader's TCP port.
  std::string run_id = {};       ///< Keeps two checks apart. At most 256 bytes.
  std::optional<std::uint32_t> expected_mtu = {};  ///< A port with a smaller MTU is a fault.
  std::optional<std::uint16_t> partition = {};     ///< A pkey, such as 0x8001.
  /// For the hosts to arrive; zero is no limit. Unset: 60 s for the first, then 15 s after the latest.
  std::optional<std::chrono::milliseconds> wait = {};
  std::chrono::milliseconds timeout = std::chrono::seconds(5);  ///< For each set-up step.
};

struct PathMtu {
  std::string from = {};
  std::string to = {};
  std::uint32_t mtu = 0;  ///< The largest payload that arrived.
};

/// Only the leader learns the paths and what is wrong with the fabric. Another host gets the verdict alone,
/// or findings that say why it did not get that far.
struct MtuResult {
  bool passed = false;
  bool is_leader = false;
  std::string leader = {};
  std::vector<Finding> findings = {};
  std::vector<PathMtu> paths = {};  ///< Each direction that was measured; in a large mesh, a sample.
};

namespace detail {
void start_mtu_check(const asio::any_io_executor& executor, const MtuOptions& options,
                     std::unique_ptr<Completion<MtuResult>> completion);
}

/// Every listed host calls this, or runs `fabcheck mesh --only mtu`, with the same options. The check has a
/// thread of its own, and completes with `void(std::error_code, MtuResult)`.
///
/// An error means that no check was made; a fault of the fabric is a result, with `passed` false. Terminal
/// and partial cancellation end it with `asio::error::operation_aborted`. Destroying the executor's context
/// stops the thread and drops the handler.
template <asio::completion_token_for<void(std::error_code, MtuResult)> Token>
auto async_check_mtu(const asio::any_io_executor& executor, MtuOptions options, Token&& token) {
  return detail::initiate<MtuResult>(executor, std::forward<Token>(token),
                                     [executor, options = std::move(options)](auto completion) {
                                       detail::start_mtu_check(executor, options, std::move(completion));
                                     });
}

template <asio::completion_token_for<void(std::error_code, MtuResult)> Token>
auto async_check_mtu(asio::io_context& context, MtuOptions options, Token&& token) {
  return async_check_mtu(context.get_executor(), std::move(options), std::forward<Token>(token));
}

}  // namespace cm
