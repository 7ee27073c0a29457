#include "provider/status.hpp"

#include <fmt/format.h>

#include "node/verify.hpp"

namespace cm {
namespace {

// The IB CM's reject reasons, and the statuses of a UD (SIDR) reply.
constexpr int reject_no_listener = 8, reject_by_program = 28;
constexpr int sidr_no_listener = 1, sidr_rejected = 2;
// The kernel's own ENOTSUPP, which has no name in user space.
constexpr int kernel_not_supported = 524;

const Address& target_of(const NodeConfig& config) {
  return is_multicast(config.role) ? config.groups.front() : config.peer;
}

bool is_infiniband(const Port* port) {
  return port != nullptr && port->transport == Transport::InfiniBand;
}

Draft decode_join(int error_number, const std::string& group, const Port* port) {
  if (error_number == kernel_not_supported) {
    return error(cause::unsupported,
                 fmt::format("The kernel cannot join the IPv6 group {} on RoCE v2 (errno 524).", group),
                 "Use an IPv4 group, or `--provider ip` to test IPv6 multicast on this network.");
  }
  if (error_number == ENOMEM && port != nullptr) {
    return error(
        cause::resource_limit,
        fmt::format("{} could not attach one more QP: it allows {} groups, and {} QPs in each, for all "
                    "processes together.",
                    port->name(), port->limits.groups, port->limits.qps_per_group),
        "Use a smaller -c or --groups, or end other members on this host.");
  }
  if (error_number == ETIMEDOUT) {
    return error(cause::no_subnet_manager,
                 fmt::format("The subnet manager did not answer the join of {}.", group),
                 "Run `fabcheck subnet`.");
  }
  // The kernel says this to sound ports too, when a new subnet manager has them register again.
  if (error_number == ENETRESET) {
    return error(cause::outage, "The membership of the group was lost.",
                 "Look for a link flap or a restart of the subnet manager.")
        .likely();
  }
  if (error_number == EINVAL && is_infiniband(port)) {
    return error(cause::join_refused, fmt::format("The subnet administrator refused the join of {}.", group),
                 fmt::format("Ask it why with `fabcheck subnet --group {}`.", group));
  }
  // The kernel copies a new group's settings from the broadcast group, which IPoIB must have joined.
  if (error_number == EADDRNOTAVAIL && is_infiniband(port)) {
    return error(cause::port_down,
                 fmt::format("{} cannot be joined, since IPoIB is not in its partition's broadcast group.",
                             group),
                 "Bring the IPoIB interface up. If it then has no carrier, `fabcheck subnet --partition` "
                 "says why.")
        .with("call", "rdma_join_multicast")
        .with("errno", error_number);
  }
  return call_failed("rdma_join_multicast", error_number);
}

// The kernel refuses it with EINVAL, before the port is known.
Draft no_ipoib_port_space() {
  return error(cause::unsupported, "The IPoIB port space needs the address of an InfiniBand interface.",
               "Leave out -p or -P.");
}

Draft address_failed(int error_number, const NodeConfig& config) {
  if (error_number == EINVAL && config.ipoib_port_space) return no_ipoib_port_space();
  const std::string target = target_of(config).text();
  switch (error_number) {
    case ENODEV:
      return error(cause::no_rdma_on_interface,
                   fmt::format("The route to {} leaves by an interface with no RDMA device.", target),
                   "Use an address on the RDMA network, or name the local one with -b.");
    case ETIMEDOUT:
    case EHOSTUNREACH:
      return error(
          cause::peer_unreachable, fmt::format("{} does not answer neighbour discovery.", target),
          fmt::format(
              "Check the address, and that the host is up; `fabcheck doctor {}` checks the way there.",
              target));
    case ENETUNREACH: return {no_route_to(target_of(config), config)};
    case EADDRNOTAVAIL:
      if (config.source) return {not_a_local_address(*config.source)};
      [[fallthrough]];
    default: return call_failed("rdma_resolve_addr", error_number);
  }
}

Draft connection_failed(rdma_cm_event_type type, int status, const NodeConfig& config, const Port* port) {
  const bool rejected = type == RDMA_CM_EVENT_REJECTED;
  if (status == -ECONNREFUSED || status == (rejected ? reject_no_listener : sidr_no_listener)) {
    return {nobody_listens(config)};
  }
  const std::string peer = is_client(config.role) ? config.peer.text() : "The client";
  if (status == -ETIMEDOUT || status == -EHOSTUNREACH || (rejected && status == 4)) {
    return error(cause::peer_unreachable, fmt::format("{} did not answer the connection manager.", peer),
                 check_both_ways(port != nullptr ? std::optional(port->transport) : std::nullopt));
  }
  if (rejected && status == 12) {
    return error(cause::bad_gid, fmt::format("{} does not know the GID that it was called at.", peer),
                 "Compare `fabcheck info` on both hosts.");
  }
  if (rejected && status == 26) {
    return error(cause::mtu_mismatch, fmt::format("{} cannot use this path's MTU.", peer),
                 "Give both hosts the same MTU.");
  }
  const std::string reason = status < 0     ? error_text(-status)
                             : status == 3  ? "it has no resources"
                             : status == 10 ? "a stale connection"
                                            : fmt::format("status {}", status);
  return error(cause::peer_rejected, fmt::format("{} broke off connecting: {}.", peer, reason),
               "Read its own output, and try again.");
}

Draft decode(rdma_cm_event_type type, int status, const NodeConfig& config, const CmProgress& progress) {
  switch (type) {
    case RDMA_CM_EVENT_ADDR_ERROR: return address_failed(-status, config);
    case RDMA_CM_EVENT_MULTICAST_ERROR: return {join_failed(-status, config, progress)};
    case RDMA_CM_EVENT_ROUTE_ERROR:
      if (status == -ETIMEDOUT) {
        return error(cause::no_subnet_manager, "The subnet manager did not answer the path query.",
                     "Run `fabcheck subnet`.");
      }
      return error(cause::no_route,
                   fmt::format("The subnet has no path to {}: {}.", config.peer.text(), error_text(-status)),
                   "Ask it why with `fabcheck subnet --peer`.");
    default: return connection_failed(type, status, config, progress.port);
  }
}

}  // namespace

Finding completion_failed(ibv_wc_status status, bool connected) {
  const auto failed = [&](const char* cause, std::string_view meaning, const char* fix) -> Finding {
    return error(cause,
                 fmt::format("Failed status {} ({}): {}.", ibv_wc_status_str(status),
                             static_cast<int>(status), meaning),
                 fix)
        .with("completion_status", static_cast<int>(status));
  };
  switch (status) {
    case IBV_WC_RETRY_EXC_ERR:
      return failed(cause::peer_lost, "the peer does not acknowledge",
                    "Check that it still runs, and that both ends use one partition and kind of GID; "
                    "`fabcheck mesh` shows where traffic stops.");
    case IBV_WC_RNR_RETRY_EXC_ERR:
      return failed(cause::peer_lost, "the peer has stopped receiving", "Read its own output.");
    case IBV_WC_REM_INV_REQ_ERR:
    case IBV_WC_REM_OP_ERR:
      return failed(cause::parameter_mismatch, "the peer could not take the message",
                    "Give both ends the same size and MTU.");
    case IBV_WC_LOC_LEN_ERR:
      return failed(cause::parameter_mismatch, "a message was larger than expected",
                    "Give both ends the same size and MTU.");
    case IBV_WC_LOC_QP_OP_ERR:
      return failed(
          cause::system_error, "the device refused the work",
          "A soft device says this of a message that is too large: give both ends the same size. Else "
          "read the kernel's log (dmesg).");
    case IBV_WC_WR_FLUSH_ERR:
      return connected ? failed(cause::peer_lost, "the connection was broken",
                                "Read the peer's output, and check the link.")
                       : failed(cause::port_down, "the QP stopped, as it does when its link goes down",
                                "Check the link.");
    default:
      return failed(cause::system_error, "the device refused the work", "Read the kernel's log (dmesg).");
  }
}

Finding cm_event_failed(rdma_cm_event_type type, int status, const NodeConfig& config,
                        const CmProgress& progress) {
  return decode(type, status, config, progress).with("event", rdma_event_str(type)).with("status", status);
}

Finding join_failed(int error_number, const NodeConfig& config, const CmProgress& progress) {
  const std::string group = config.groups[progress.group].text();
  Draft finding = decode_join(error_number, group, progress.port);
  // A lost membership takes every group with it.
  if (error_number == ENETRESET) return finding;
  finding.evidence.push_back({"group", group});
  if (config.groups.size() == 1) return finding;
  return std::move(finding).with("groups_joined", progress.groups_joined);
}

Finding cm_call_failed(std::string_view call, int error_number, const NodeConfig& config) {
  if (call == "rdma_resolve_addr") return address_failed(error_number, config);
  if (call == "rdma_bind_addr" && config.ipoib_port_space && error_number == EINVAL)
    return no_ipoib_port_space();
  if (call == "rdma_bind_addr" && config.source && error_number == ENODEV) {
    return error(cause::no_rdma_on_interface,
                 fmt::format("{} is not on an interface with an RDMA device.", config.source->text()),
                 "Use an address that `fabcheck info` lists.");
  }
  if (call == "rdma_bind_addr" && config.source && error_number == EADDRNOTAVAIL)
    return not_a_local_address(*config.source);
  return call_failed(call, error_number);
}

bool is_rejection(rdma_cm_event_type type, int status) {
  return (type == RDMA_CM_EVENT_REJECTED && status == reject_by_program) ||
         (type == RDMA_CM_EVENT_UNREACHABLE && status == sidr_rejected);
}

Finding nobody_listens(const NodeConfig& config) {
  return error(
      cause::no_listener,
      fmt::format("Couldn't connect to {}:{}: nothing listens there.", config.peer.text(), config.port),
      "Start the server first, on the same provider and port, or give the client a longer --wait.");
}

Finding no_route_to(const Address& destination, const NodeConfig& config) {
  return error(cause::no_route, fmt::format("There is no route to {}.", destination.text()),
               destination.is_multicast() && !config.source
                   ? "Name the local address with -b, or add a route for the group."
                   : "Check that the interface is up and has an address in that network, or add a route.");
}

Finding not_a_local_address(const Address& address) {
  return error(cause::bad_argument, fmt::format("{} is not an address of this host.", address.text()),
               "Use a local address that `ip address` lists.");
}

Finding device_was_removed(const std::string& device) {
  return error(cause::device_removed, fmt::format("The device {} was removed, or has failed.", device),
               "Read the kernel's log (dmesg), and run the test again when it is back.");
}

}  // namespace cm
