// What `fabcheck` does: the inventory, the doctor, and the checks of a mesh and of partitions.
#pragma once

#include <cm/detail/completion.hpp>
#include <cm/finding.hpp>

#include <asio/io_context.hpp>
#include <chrono>
#include <optional>

namespace cm {

// Later releases may add members at the end of each struct. Each `json` is the document that the command
// prints under --json, and has all that the other members leave out.

struct InventoryOptions {
  std::string device = {};  ///< Empty: all.
  std::optional<std::uint8_t> device_port = {};
};

struct PortDescription {
  std::string device = {};
  std::uint8_t number = 0;
  std::string transport = {};  ///< "InfiniBand", "RoCE", "iWARP" or "other".
  bool active = false;
  std::uint32_t mtu = 0;
  std::optional<double> rate_gbps = {};
  std::vector<std::string> interfaces = {};
  std::vector<std::string> addresses = {};  ///< Each can be a socket's `source`.
  std::vector<std::string> providers = {};
  std::vector<std::uint16_t> pkeys = {};  ///< The filled slots.
  bool ud = false;
  bool rc = false;
  bool multicast = false;
};

struct InventoryResult {
  std::vector<Finding> findings = {};  ///< Why a device could not be read, or why there is no port.
  std::vector<PortDescription> ports = {};
  std::string json = {};
};

struct HostOptions {
  std::string peer = {};    ///< A host or a multicast group to check the way to.
  std::string source = {};  ///< The numeric local address to check.
  std::string provider = "cma";
  std::string device = {};
  std::optional<std::uint8_t> device_port = {};
  std::optional<std::uint16_t> partition = {};  ///< A pkey, such as 0x8001.
  std::optional<std::uint32_t> expected_mtu = {};
  std::optional<std::uint32_t> expected_rails = {};
  std::chrono::milliseconds timeout = std::chrono::seconds(4);  ///< For the peer to answer ARP.
};

struct HostResult {
  bool passed = false;
  std::vector<Finding> findings = {};
  std::string text = {};  ///< A line for each item that was checked.
  std::string json = {};
};

/// How the hosts of a check find each other.
struct MeetingOptions {
  std::string hosts = {};     ///< A list such as "gpu[01-16]", or "@FILE".
  std::string self = {};      ///< Which of them this is. Empty: found by host name or address.
  std::string leader = {};    ///< Empty: the first.
  std::uint16_t port = 7176;  ///< The leader's TCP port.
  std::string run_id = {};    ///< Keeps two checks apart. At most 256 bytes.
  std::string rails = {};     ///< For hosts whose line names none: "all", or a list of ports.
  /// For the hosts to arrive; zero is no limit. Unset: 60 s for the first, then 15 s after the latest.
  std::optional<std::chrono::milliseconds> wait = {};
  std::chrono::milliseconds timeout = std::chrono::seconds(5);  ///< For each set-up step.
};

/// Each is the option of `fabcheck mesh` with the like name.
struct MeshCheckOptions {
  MeetingOptions meeting = {};
  std::string provider = "cma";
  std::vector<std::string> only = {};  ///< Some of "ud", "rc", "multicast", "mtu" and "pkey". Empty: all.
  std::optional<std::uint16_t> partition = {};
  std::string group = {};
  std::vector<std::uint8_t> tos = {};
  std::uint32_t flows = 16;
  std::optional<std::chrono::milliseconds> duration = {};
  double max_loss_percent = 0;
  std::optional<std::uint32_t> expected_mtu = {};
  std::optional<double> expected_speed_gbps = {};
  std::optional<double> expected_rtt_us = {};
  bool strict = false;
  bool load = false;  ///< Fills the links, which slows all other traffic on them.
  std::optional<double> expected_rate_gbps = {};
  bool lossless = false;
};

struct PartitionCheckOptions {
  MeetingOptions meeting = {};
  std::string plan = {};     ///< The path of a partitions.conf to compare with. Only the leader reads it.
  std::string isolate = {};  ///< Hosts that differ in this label must not reach each other.
  std::uint32_t peers = 4;   ///< That each port picks in a partition of more than 32.
};

/// Only the leader learns what is wrong with the fabric. Another host gets the verdict alone, or findings
/// that say why it did not get that far.
struct FabricResult {
  bool passed = false;
  bool is_leader = false;
  std::string leader = {};
  std::vector<Finding> findings = {};
  std::string text = {};  ///< The leader's report.
  std::string json = {};  ///< The leader's.
};

namespace detail {
void start_check(const asio::any_io_executor&, const InventoryOptions&, Owed<InventoryResult>);
void start_check(const asio::any_io_executor&, const HostOptions&, Owed<HostResult>);
void start_check(const asio::any_io_executor&, const MeshCheckOptions&, Owed<FabricResult>);
void start_check(const asio::any_io_executor&, const PartitionCheckOptions&, Owed<FabricResult>);

/// An executor, or an io_context that stands for its own.
struct CheckExecutor {
  CheckExecutor(asio::io_context& context) : executor(context.get_executor()) {}
  template <class Executor>
    requires std::is_convertible_v<Executor, asio::any_io_executor>
  CheckExecutor(Executor given) : executor(std::move(given)) {}
  asio::any_io_executor executor;
};

template <class Result, class Options, class Token>
auto initiate_check(const asio::any_io_executor& executor, Options options, Token&& token) {
  return initiate<Result>(executor, std::forward<Token>(token),
                          [executor, options = std::move(options)](auto completion) {
                            detail::start_check(executor, options, std::move(completion));
                          });
}
}  // namespace detail

// Each check takes an io_context or any executor, runs on a thread of its own, and completes with
// `void(std::error_code, Result)`. An error means that no check was made; a fault is a result.
//
// Terminal and partial cancellation end a check with `asio::error::operation_aborted`. Destroying the
// executor's context stops the thread and drops the handler. The first two checks notice either only when
// they are done.

template <asio::completion_token_for<void(std::error_code, InventoryResult)> Token>
auto async_take_inventory(const detail::CheckExecutor& on, InventoryOptions options, Token&& token) {
  return detail::initiate_check<InventoryResult>(on.executor, std::move(options), std::forward<Token>(token));
}

/// The doctor: is this host ready for traffic, and if not, what is the first thing that is wrong?
template <asio::completion_token_for<void(std::error_code, HostResult)> Token>
auto async_check_host(const detail::CheckExecutor& on, HostOptions options, Token&& token) {
  return detail::initiate_check<HostResult>(on.executor, std::move(options), std::forward<Token>(token));
}

/// Every listed host calls this, or runs `fabcheck mesh`, with the same options.
template <asio::completion_token_for<void(std::error_code, FabricResult)> Token>
auto async_check_mesh(const detail::CheckExecutor& on, MeshCheckOptions options, Token&& token) {
  return detail::initiate_check<FabricResult>(on.executor, std::move(options), std::forward<Token>(token));
}

/// Every listed host calls this, or runs `fabcheck partitions`, with the same options.
template <asio::completion_token_for<void(std::error_code, FabricResult)> Token>
auto async_check_partitions(const detail::CheckExecutor& on, PartitionCheckOptions options, Token&& token) {
  return detail::initiate_check<FabricResult>(on.executor, std::move(options), std::forward<Token>(token));
}

}  // namespace cm
