#include "node/verify.hpp"

#include <fmt/format.h>

#include "core/mtu.hpp"

namespace cm {
namespace {

void require(bool present, const Port& port, std::string_view what, std::string fix) {
  if (present) return;
  fail(error(cause::unsupported,
             fmt::format("{} ({}) does not support {}.", port.name(), name_of(port.transport), what),
             std::move(fix)));
}

void verify_abilities(const NodeConfig& config, const Port& port) {
  if (port.transport == Transport::Other) fail(unknown_transport(port));
  const Abilities& can = port.abilities;
  const std::string use_rc =
      "Test it with `rc_pingpong --provider cma`, or its network with `--provider ip`.";
  require(!is_multicast(config.role) || can.multicast, port, "multicast", use_rc);
  require(is_connected(config.role) || can.ud, port, "UD datagrams", use_rc);
  require(!is_connected(config.role) || can.rc, port, "RC", "Use `--provider scm` or `--provider cma`.");
  require(config.source.value_or(config.peer).family() != Address::Family::InfiniBand ||
              port.transport == Transport::InfiniBand,
          port, "GIDs as addresses", "Give IP addresses; only InfiniBand takes -f gid.");
  require(!config.ipoib_port_space || port.transport == Transport::InfiniBand, port, "the IPoIB port space",
          "Leave out -p or -P; only InfiniBand has it.");

  const Features& wanted = config.queues.features;
  require(!wanted.implicit_on_demand_paging || can.implicit_on_demand_paging, port,
          "implicit on-demand paging", "Leave out -O.");
  require(!wanted.on_demand_paging || can.on_demand_paging, port, "on-demand paging", "Leave out -o and -P.");
  require(!wanted.timestamps || can.completion_timestamps, port, "completion timestamps", "Leave out -t.");
  require(!wanted.device_memory || can.device_memory, port, "device memory", "Leave out -j.");
}

void verify_groups(const NodeConfig& config, const Port& port) {
  if (config.groups.empty()) return;
  const Address& group = config.groups.front();
  const bool infiniband = port.transport == Transport::InfiniBand;
  require(infiniband || group.family() != Address::Family::InfiniBand, port, "raw MGIDs",
          "Give an IP group with -m; only InfiniBand takes -M.");
  require(infiniband || !group.is_any(), port, "letting the subnet manager choose the group",
          "Give a multicast address, such as 239.1.1.1.");
  if (config.groups.size() > port.limits.groups) {
    fail(error(cause::resource_limit,
               fmt::format("{} can join {} groups, not {}.", port.name(), port.limits.groups,
                           config.groups.size()),
               fmt::format("Use --groups {} or fewer.", port.limits.groups))
             .with("max_groups", port.limits.groups));
  }
}

// The way round a narrow InfiniBand path, and the way to widen it.
std::string fit_or_widen(const std::string& fit, const PathFacts& facts) {
  const std::string peer = facts.remote.lid != 0 ? std::to_string(facts.remote.lid) : "PEER_LID";
  return fmt::format(
      "{}, or raise the MTU of the peer's port or of a link on the way: `ibtracert {} {}` lists the links, "
      "and `smpquery portinfo` shows each NeighborMTU.",
      fit, facts.port->lid, peer);
}

Finding datagram_too_large(std::uint32_t size, std::uint32_t mtu, const PathFacts& facts) {
  const Port& port = *facts.port;
  const bool by_path = size <= port.active_mtu;
  const std::string fit = fmt::format("A datagram is one packet: use -S {} or less", mtu);
  std::string fix = fit + ".";
  if (port.transport == Transport::Roce && size <= largest_rdma_mtu) {
    fix = fmt::format("{}, or raise the netdev's MTU to {}.", fit, std::bit_ceil(size) + roce_overhead);
  } else if (port.transport == Transport::InfiniBand && by_path) {
    fix = fit_or_widen(fit, facts);
  }
  // Scripts match the message about the port, which is the stock tools' own.
  Draft finding =
      error(cause::message_too_large,
            by_path
                ? fmt::format("message_size {} is larger than the path's mtu {}, though the port allows {}.",
                              size, mtu, port.active_mtu)
                : fmt::format("message_size {} is larger than active mtu {}", size, port.active_mtu),
            fix)
          .with("message_size", size)
          .with("active_mtu", port.active_mtu);
  if (mtu < port.active_mtu) finding.evidence.push_back({"path_mtu", std::int64_t{mtu}});
  return finding;
}

void verify_size(const NodeConfig& config, const PathFacts& facts) {
  const Port& port = *facts.port;
  const std::uint32_t size = config.plan.size;
  if (!config.plan.moves_data()) return;
  if (is_connected(config.role)) {
    if (size <= port.limits.message_size) return;
    fail(error(cause::message_too_large,
               fmt::format("The size {} is above the {} bytes that {} allows.", size,
                           port.limits.message_size, port.name()),
               "Use a smaller size."));
  }
  const std::uint32_t mtu = facts.path_mtu == 0 ? port.active_mtu : std::min(port.active_mtu, facts.path_mtu);
  if (size > mtu) fail(datagram_too_large(size, mtu, facts));
  if (facts.group_mtu && size > *facts.group_mtu) {
    fail(error(cause::group_mtu,
               fmt::format("message_size {} is larger than the group's mtu {}, though the port allows {}.",
                           size, *facts.group_mtu, port.active_mtu),
               fmt::format(
                   "Use -S {} or less, or give the partition mtu={} in partitions.conf and restart opensm.",
                   *facts.group_mtu, mtu_code(std::max(256U, std::bit_ceil(size)))))
             .with("message_size", size)
             .with("group_mtu", *facts.group_mtu)
             .with("active_mtu", port.active_mtu));
  }
}

void require_path_for(std::uint32_t wanted_mtu, const PathFacts& facts) {
  if (facts.subnet_path && wanted_mtu > facts.subnet_path->mtu)
    fail(path_too_narrow(wanted_mtu, facts.subnet_path->mtu, facts));
}

void verify_connected_mtu(const NodeConfig& config, const PathFacts& facts) {
  const std::uint32_t wanted = config.plan.mtu;
  if (wanted > facts.port->active_mtu) {
    fail(error(cause::mtu_below_expected,
               fmt::format("MTU {} was asked for, but the active MTU of {} is {}.", wanted,
                           facts.port->name(), facts.port->active_mtu),
               "Leave out -m, or raise the port's MTU.")
             .with("active_mtu", facts.port->active_mtu));
  }
  require_path_for(wanted, facts);
  if (wanted != 0 && facts.path_mtu != 0 && wanted != facts.path_mtu) {
    fail(error(cause::unsupported,
               fmt::format("The connection manager chose MTU {}, and cannot be told to use {}.",
                           facts.path_mtu, wanted),
               "Leave out -m, or use `--provider scm`."));
  }
}

void compare_pkeys(const PathFacts& facts) {
  if (!facts.pkey || !facts.peer->pkey || facts.pkey->reaches(*facts.peer->pkey)) return;
  const Pkey own = *facts.pkey;
  const Pkey theirs = *facts.peer->pkey;
  Draft finding =
      own.partition() == theirs.partition()
          ? error(cause::pkey_both_limited,
                  fmt::format("Both ends are limited members of partition {}, so they cannot talk.",
                              own.text()),
                  "Make one of them a full member in the subnet manager's partitions.conf.")
          : error(cause::pkey_mismatch,
                  fmt::format("This end uses pkey {} and the peer {}: two partitions.", own.text(),
                              theirs.text()),
                  "Give both ends the same --partition; an index may hold different keys on two hosts.");
  fail(std::move(finding).with("pkey", own.text()).with("peer_pkey", theirs.text()));
}

void compare_plans(const Plan& own, const Hello& peer) {
  std::string differences;
  const auto compare = [&](std::string_view what, std::uint64_t here, std::uint64_t there) {
    if (here == there) return;
    differences +=
        fmt::format("{}{} is {} here and {} at the peer", differences.empty() ? "" : "; ", what, here, there);
  };
  const Plan& theirs = peer.plan;
  if (own.moves_data() || theirs.moves_data()) {
    compare("size", own.size, theirs.size);
    compare("count", own.count, theirs.count);
    compare("--sweep", own.sweep ? 1 : 0, theirs.sweep ? 1 : 0);
  }
  compare("the number of connections", own.connections, theirs.connections);
  if (own.mtu != 0 && theirs.mtu != 0) compare("MTU", own.mtu, theirs.mtu);
  if (differences.empty()) return;
  fail(error(cause::parameter_mismatch, fmt::format("The two ends differ: {}.", differences),
             "Give both ends the same options."));
}

Findings compare_mtus(const Plan& own, const PathFacts& facts) {
  const std::uint32_t here = facts.port->active_mtu;
  const std::uint32_t there = facts.peer->active_mtu;
  const std::uint32_t wanted = std::max(own.mtu, facts.peer->plan.mtu);
  if (here == there && wanted <= here) return {};
  const bool fatal = wanted > std::min(here, there);
  Finding finding =
      (fatal ? error : warning)(cause::mtu_mismatch,
                                fmt::format("The active MTU is {} here and {} at the peer{}.", here, there,
                                            fatal ? fmt::format(", so MTU {} cannot be used", wanted) : ""),
                                "Give both hosts the same MTU.")
          .with("active_mtu", here)
          .with("peer_active_mtu", there);
  if (fatal) fail(std::move(finding));
  return {std::move(finding)};
}

Finding path_unknown(const NodeConfig& config, const PathFacts& facts) {
  const std::string sl = fmt::format("SL {}", facts.marking ? facts.marking->sl : 0);
  return warning(
      cause::subnet_query_failed,
      fmt::format("The path to {} is not known: {}. The test uses {}.", facts.peer_name(), facts.path_problem,
                  is_connected(config.role) ? fmt::format("MTU {} and {}", facts.path_mtu, sl)
                                            : sl + ", and its size may not fit the path"),
      "Run `fabcheck doctor`, and see that a subnet manager runs (sminfo).");
}

}  // namespace

Finding path_too_narrow(std::uint32_t used_mtu, std::uint32_t path_mtu, const PathFacts& facts) {
  return error(cause::path_mtu,
               fmt::format("The path to {} has an MTU of {}, so MTU {} cannot be used.", facts.peer_name(),
                           path_mtu, used_mtu),
               fit_or_widen(fmt::format("Give both ends -m {}", path_mtu), facts))
      .with("path_mtu", path_mtu)
      .with("active_mtu", facts.port->active_mtu);
}

void verify_port(const NodeConfig& config, const Port& port) {
  verify_abilities(config, port);
  verify_groups(config, port);
  if (port.state != PortState::Active) fail(inactive_port(port.name(), port.transport, port.state));
  // Index 0 is the default, and so is right for a transport with no table too.
  if (config.pkey.partition || config.pkey.index.value_or(0) != 0)
    choose_pkey(port.pkeys, config.pkey, port.name());
}

void verify_path(const NodeConfig& config, const PathFacts& facts) {
  const Port& port = *facts.port;
  verify_port(config, port);
  if (!config.pkey.is_default() && facts.pkey) {
    const Pkey wanted = port.pkeys[choose_pkey(port.pkeys, config.pkey, port.name())];
    if (wanted.partition() != facts.pkey->partition()) {
      fail(error(cause::pkey_mismatch,
                 fmt::format("Pkey {} was asked for, but {} is in partition {}.", wanted.text(),
                             facts.local_name(), facts.pkey->text()),
                 "Under cma the address fixes the partition: use the addresses of that partition's IPoIB "
                 "interfaces."));
    }
  }
  if (is_connected(config.role)) verify_connected_mtu(config, facts);
  verify_size(config, facts);
}

Findings check_peer(const NodeConfig& config, const PathFacts& facts) {
  // A group that this join created has only now got its MTU.
  if (is_multicast(config.role)) verify_size(config, facts);
  if (!facts.peer) return {};
  compare_pkeys(facts);
  if (config.plan.is_test() && facts.peer->plan.is_test()) compare_plans(config.plan, *facts.peer);
  Findings warnings = compare_mtus(config.plan, facts);
  // Under scm, the path is known only now.
  if (facts.subnet_path && is_connected(config.role)) {
    require_path_for(std::max(config.plan.mtu, facts.peer->plan.mtu), facts);
  } else if (facts.subnet_path) {
    verify_size(config, facts);
  }
  if (!facts.path_problem.empty()) warnings.push_back(path_unknown(config, facts));
  return warnings;
}

Finding explain_rejection(const NodeConfig& config, const PathFacts& facts) {
  if (facts.peer) {
    const Hello& peer = *facts.peer;
    if (!is_connected(config.role) && peer.plan.moves_data() && peer.plan.size > peer.active_mtu &&
        peer.active_mtu != 0) {
      return error(cause::message_too_large,
                   fmt::format("The server refused: its size {} is larger than its active mtu {}.",
                               peer.plan.size, peer.active_mtu),
                   "Use a smaller -S on both ends, or raise the server's MTU.")
          .with("peer_active_mtu", peer.active_mtu);
    }
    try {
      if (peer.active_mtu != 0) check_peer(config, facts);
    } catch (const Failure& failure) {
      return failure.finding();
    }
  }
  return error(
      cause::peer_rejected, fmt::format("{} refused the connection.", facts.peer_name()),
      is_connected(config.role)
          ? "Its own output says why."
          : "Its own output says why; often its size is above its MTU, or it has all its connections.");
}

std::uint32_t agreed_mtu(const Plan& plan, const Port& port, const std::optional<Hello>& peer,
                         const std::optional<SubnetPath>& path) {
  if (!peer) return plan.mtu != 0 ? plan.mtu : std::min(stock_rc_mtu, port.active_mtu);
  std::uint32_t mtu = port.active_mtu;
  for (const std::uint32_t bound : {plan.mtu, peer->plan.mtu, peer->active_mtu, path ? path->mtu : 0}) {
    if (is_rdma_mtu(bound)) mtu = std::min(mtu, bound);
  }
  return mtu;
}

std::string check_both_ways(std::optional<Transport> transport) {
  const char* what = transport == Transport::InfiniBand
                         ? "both ports are active (ibstat) and in one partition, and one is a full member"
                     : transport == Transport::Roce ? "RDMA passes both ways (UDP port 4791)"
                                                    : "traffic passes both ways";
  return fmt::format("Check that {}; `fabcheck mesh` shows where it stops.", what);
}

}  // namespace cm
