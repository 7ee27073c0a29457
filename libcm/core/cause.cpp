#include "core/cause.hpp"

#include <algorithm>

namespace cm {
namespace {

constexpr Cause causes[] = {
    // The command
    {.name = cause::bad_argument,
     .error_number = EINVAL,
     .verdict = Verdict::Error,
     .advice = "Correct the command. `--help` has examples."},
    {.name = cause::parameter_mismatch,
     .error_number = EINVAL,
     .advice = "Give every end the same options. In a mesh, give a host that has several addresses its "
               "control=ADDRESS."},
    {.name = cause::message_too_large,
     .error_number = EINVAL,
     .advice = "Send smaller messages, or raise the MTU.",
     .on_roce =
         "Send smaller messages, or raise the MTU. The interface needs 96 bytes more than the RDMA MTU."},
    {.name = cause::unsupported,
     .error_number = EOPNOTSUPP,
     .verdict = Verdict::Unsupported,
     .advice = "See what the device can do with `fabcheck info`."},
    {.name = cause::interrupted,
     .error_number = EINTR,
     .verdict = Verdict::Error,
     .advice = "Run it again for a verdict. These counts cover only the time that it ran."},
    {.name = cause::regression,
     .advice = "Look at what changed since the baseline. If it is meant to be so, save a new baseline."},
    // This host
    {.name = cause::no_device,
     .error_number = ENODEV,
     .advice = "Load the adapter's driver, or give the container the device. `--provider ip` needs none."},
    {.name = cause::no_driver,
     .error_number = ENODEV,
     .advice = "Load the missing module with modprobe, or install ibverbs-providers."},
    {.name = cause::no_device_node,
     .error_number = ENODEV,
     .advice = "Run `udevadm trigger --action=add`. Give a container `--device /dev/infiniband`."},
    {.name = cause::permission_denied,
     .error_number = EACCES,
     .advice = "Run `fabcheck doctor` as this user to see what it lacks."},
    {.name = cause::memlock_limit,
     .error_number = ENOMEM,
     .advice = "Run `ulimit -l unlimited`, set memlock in limits.conf, or give a service such as slurmd "
               "LimitMEMLOCK=infinity."},
    {.name = cause::port_down,
     .error_number = ENETDOWN,
     .advice = "Bring the interface up, and check the cable and the switch port.",
     .on_infiniband = "Check the cable and the switch port. If the port is active and IPoIB has no carrier, "
                      "it could not join its broadcast group: run `fabcheck subnet --partition PKEY`."},
    {.name = cause::device_removed,
     .error_number = ENODEV,
     .advice = "Read the kernel's log (dmesg), and run again when the device is back."},
    {.name = cause::no_route,
     .error_number = ENETUNREACH,
     .advice = "Add a route, or name the local address to use.",
     .on_infiniband = "Check the IPoIB address and its netmask. Then run `fabcheck subnet --peer`, and read "
                      "the subnet manager's log."},
    {.name = cause::no_rdma_on_interface,
     .error_number = ENODEV,
     .advice = "Use an address of an RDMA port. In a mesh, name the ports with rails=."},
    {.name = cause::reverse_path_filter,
     .error_number = ETIMEDOUT,
     .advice = "Add a route to the source through that interface, or set its rp_filter to 2. With no route "
               "back at all, set it to 0, there and for all."},
    {.name = cause::wrong_interface,
     .error_number = ETIMEDOUT,
     .advice = "Give -b the address of the interface that the traffic arrives by."},
    {.name = cause::source_missing, .advice = "Name the sender with --source, or in the group list."},
    {.name = cause::bad_gid,
     .error_number = EINVAL,
     .advice = "Leave out -g with cmkit, and give it to a stock peer on RoCE. If the GID table is full, "
               "remove unused addresses."},
    {.name = cause::overlapping_subnets,
     .advice = "Give each interface its own subnet. Or route by source, with arp_ignore=1 and "
               "arp_announce=2. Without rules by source, rp_filter must not be 1."},
    {.name = cause::rail_missing,
     .error_number = ENODEV,
     .advice = "Look for the port with `fabcheck info`. If it is not there, look for its adapter with lspci "
               "and in dmesg. If it is, bring it up and give its interface an address."},
    {.name = cause::duplicate_address,
     .error_number = EADDRINUSE,
     .advice = "Give each port an address of its own, and then flush the other hosts' neighbour tables."},
    {.name = cause::address_in_use,
     .error_number = EADDRINUSE,
     .advice = "End the program that holds the port, or choose another port."},
    {.name = cause::resource_limit,
     .error_number = ENOMEM,
     .advice = "Use fewer connections, groups or threads, or smaller queues. Or raise the limits (ulimit -n, "
               "-l and -v)."},
    {.name = cause::receiver_overrun,
     .advice = "Raise the receiver's memlock limit and queue depth, send more slowly, or run when the host "
               "is less busy.",
     .on_ip =
         "Raise net.core.rmem_max on the receiver, send more slowly, or run when the host is less busy."},
    {.name = cause::rate_not_reached, .advice = "Try --threads, a larger --batch, or a lower rate."},
    {.name = cause::system_error,
     .verdict = Verdict::Error,
     .advice = "Run `fabcheck doctor`, and read the kernel's log (dmesg)."},
    // The peer
    {.name = cause::no_listener,
     .error_number = ECONNREFUSED,
     .advice = "Start the server on the same provider and port, or give the client a longer --wait."},
    {.name = cause::peer_unreachable,
     .error_number = ETIMEDOUT,
     .advice = "Check that the peer is up, then the netmasks and routes (`fabcheck doctor PEER`), the cable, "
               "and the switch port's VLAN and ACLs.",
     .on_infiniband = "Check the peer's port, LID and GUID with ibstat, then the path to it and the "
                      "partition with `fabcheck subnet --peer`."},
    {.name = cause::peer_rejected,
     .error_number = ECONNREFUSED,
     .advice = "Read the peer's output. Often its message size is above its MTU, or it already has all its "
               "connections."},
    {.name = cause::peer_lost,
     .error_number = ETIMEDOUT,
     .advice = "Read the peer's output. If it was still running, check the links and the IGMP querier, or "
               "raise --timeout.",
     .on_infiniband = "Read the peer's output. If it was still running, check the links and the subnet "
                      "manager's log, or raise --timeout."},
    {.name = cause::host_missing,
     .error_number = ETIMEDOUT,
     .advice = "Check that the host is up, that the same command runs there, and that it can reach the "
               "leader's TCP port; then read its own output. With control= addresses on a management "
               "network, a host whose fabric is broken can still join and say why."},
    {.name = cause::no_traffic,
     .error_number = ETIMEDOUT,
     .advice = "Check that the other end ran, with the same group, partition and -C. `fabcheck mesh` shows "
               "where traffic stops."},
    {.name = cause::foreign_traffic,
     .advice =
         "Choose a group that is not in use. If the source is a stock sender, give both ends the same -S."},
    {.name = cause::untested,
     .advice = "Run it again with the same release and host list on every host. If the gap stays, run "
               "`fabcheck doctor PEER` on the hosts whose flows are not listed."},
    // The path
    {.name = cause::rdma_blocked,
     .error_number = ETIMEDOUT,
     .advice = "Look for an ACL or firewall rule on RDMA traffic: UDP port 4791 on RoCE, TCP on iWARP. On "
               "InfiniBand, run `fabcheck subnet --peer`.",
     .on_infiniband = "Check the path and the partition with `fabcheck subnet --peer`, and that the subnet "
                      "manager is running.",
     .on_roce = "Look for an ACL or firewall rule on UDP port 4791, on the hosts and their switch ports.",
     .on_iwarp = "Look for an ACL or firewall rule on TCP, on the hosts and their switch ports."},
    {.name = cause::multicast_blocked,
     .advice = "Check IGMP snooping, its querier, and multicast filters on the switch port; between subnets, "
               "multicast routing.",
     .on_infiniband = "Check the group with `fabcheck subnet --group`, and read the subnet manager's log for "
                      "errors in multicast routing."},
    {.name = cause::multicast_not_routed,
     .advice = "If applications need multicast between subnets, turn on multicast routing (PIM) on the "
               "routers. If not, nothing needs mending.",
     .on_infiniband = "If applications need multicast between subnets, put their ports in one partition of "
                      "one InfiniBand subnet. If not, nothing needs mending."},
    {.name = cause::multicast_expired,
     .advice = "The switch forgot the membership: give the VLAN an IGMP querier, and check that its queries "
               "and the host's reports pass.",
     .on_infiniband =
         "The subnet lost the membership: look in the subnet manager's log for a restart or a handover."},
    {.name = cause::multicast_flooded,
     .advice = "Turn on IGMP or MLD snooping in the VLAN, and give it a querier.",
     .on_infiniband = "Read the subnet manager's log for errors in multicast routing."},
    {.name = cause::no_querier,
     .advice = "Enable the IGMP or MLD querier on a switch or router of the VLAN.",
     .on_infiniband = "Nothing: the subnet manager keeps the memberships."},
    {.name = cause::group_limit,
     .error_number = ETIMEDOUT,
     .advice =
         "Raise the limit on groups, or use fewer on that port. If they fail alone too, look for a filter."},
    {.name = cause::slow_join,
     .advice =
         "Look for lost or rate-limited membership reports, and at the load of the switch's processor."},
    {.name = cause::miswired,
     .advice =
         "Move the cable to a switch of the port's own rail, or put its switch port in that rail's VLAN.",
     .on_infiniband = "Move the cable to a switch of the port's own rail."},
    {.name = cause::ttl_too_low,
     .error_number = ETIMEDOUT,
     .advice = "Raise the hoplimit of that route, which `ip route get PEER` shows, or take it off. For "
               "multicast, raise the sender's --hop-limit."},
    {.name = cause::one_way,
     .advice = "Look for an ACL or firewall rule in that direction, then check the netmasks, the routes and "
               "the switch port's VLAN.",
     .on_infiniband = "Run `fabcheck subnet --peer` from both ends, and check the switches' forwarding "
                      "tables with ibtracert.",
     .on_roce = "If plain UDP passes, look for an ACL or firewall rule on UDP port 4791 in that direction. "
                "If not, check the netmasks, the routes, and the switch port's VLAN and ACLs."},
    {.name = cause::traffic_class_blocked,
     .advice = "Check the QoS maps, queues and ACLs of the switch port for that DSCP.",
     .on_infiniband = "Check the subnet manager's QoS policy, and the SL-to-VL maps and VL arbitration of "
                      "the ports on the way."},
    {.name = cause::class_rewritten,
     .advice =
         "Have the switch ports on the way trust DSCP, and look for a QoS policy that marks packets anew.",
     .on_infiniband = "Look at the traffic classes that the routers on the way set."},
    {.name = cause::path_dependent_loss,
     .advice =
         "Check each member of the ECMP group, LAG or bond on the way; a flow's UDP source port picks one.",
     .on_infiniband = "Read the error counters of the parallel links on the way with ibqueryerrors."},
    {.name = cause::loss,
     .advice = "Read the CRC and discard counters of the port and its switch port, and check the cable: a "
               "frame that is damaged on the wire looks like loss.",
     .on_infiniband =
         "Read the symbol error and discard counters of the ports on the way with ibqueryerrors, and check "
         "the cable: a packet that is damaged on the wire looks like loss."},
    {.name = cause::duplication,
     .advice = "Look for a loop, a mirrored port, or a bond whose ports all forward.",
     .on_infiniband = "Look in the subnet manager's log for changes of routing during the run."},
    {.name = cause::reordering, .advice = "Look for load balancing by packet, or adaptive routing."},
    {.name = cause::corruption,
     .advice = "Link checksums do not cover adapters and memory: suspect those, or a device that rewrites "
               "packets."},
    {.name = cause::outage,
     .advice = "Compare the times with the logs of the switches and the hosts: look for a link flap, a "
               "failover or a change of routes.",
     .on_infiniband = "Compare the times with the logs of the subnet manager and the hosts: look for a link "
                      "flap, or a restart or handover of the manager."},
    {.name = cause::link_degraded,
     .advice = "Reseat or replace the cable, and check the speed that the switch port is set to.",
     .on_infiniband = "Find the link with iblinkinfo, and reseat or replace its cable."},
    {.name = cause::link_errors,
     .advice = "Reseat or replace the cable, and read the counters of its switch port.",
     .on_infiniband = "Reseat or replace the cable, and read the counters of both ends with ibqueryerrors."},
    {.name = cause::high_latency,
     .advice = "Look for a standing queue, a shaper or a detour on the way, and at the port's pause and FEC "
               "counters.",
     .on_infiniband =
         "Look for a detour with ibtracert, and for other traffic that fills a link on the way."},
    {.name = cause::low_bandwidth,
     .advice = "Look for a shaper or policer on the port and its switch port, for pauses, and at the "
               "adapter's PCIe link.",
     .on_infiniband =
         "Look at the width and speed of its link, at port_xmit_wait, and at the adapter's PCIe link."},
    {.name = cause::loss_under_load,
     .advice = "Turn on PFC for that class's priority on every port of the way, and check the switches' "
               "headroom buffers and their map from DSCP to priority.",
     .on_infiniband = "Read the discard counters with ibqueryerrors: a switch drops what waits longer than "
                      "its head-of-queue lifetime."},
    {.name = cause::qos_mismatch,
     .advice = "Give every port of the rail the same pause, PFC and trust settings (ethtool -a, dcb pfc "
               "show, dcb app show)."},
    // MTU
    {.name = cause::mtu_mismatch,
     .error_number = EINVAL,
     .advice = "Give the hosts and their switch ports the same MTU."},
    {.name = cause::path_mtu,
     .advice = "Raise the MTU of the switch port, and of any link or VLAN on the way, to that of the hosts.",
     .on_infiniband = "Raise the MTU of the links between the switches on the way to that of the hosts.",
     .on_roce = "Raise the MTU of the switch port, and of any link or VLAN on the way, to 96 bytes more than "
                "the RDMA MTU."},
    {.name = cause::mtu_below_expected,
     .advice = "Raise the MTU of the interface and its switch port.",
     .on_infiniband = "Raise the MTU of its switch port; the link runs at the smaller of the two ends'."},
    // Partitions
    {.name = cause::pkey_missing,
     .error_number = EINVAL,
     .advice = "Add the port to the partition, as GUID=full. If only its IPoIB interface is missing, add "
               "that, or use `--provider scm`, which needs none."},
    {.name = cause::pkey_mismatch,
     .error_number = EINVAL,
     .advice = "Give every end the same --partition, and use that partition's addresses and groups."},
    {.name = cause::pkey_both_limited, .error_number = EINVAL, .advice = "Make one of them a full member."},
    {.name = cause::pkey_unexpected,
     .advice = "Give the subnet manager the planned partitions.conf, and have it read the file again."},
    {.name = cause::partition_leak,
     .advice =
         "In partitions.conf, make those ports limited members of the partition, or take them out of it."},
    // The InfiniBand subnet
    {.name = cause::no_subnet_manager,
     .error_number = ENETDOWN,
     .advice = "Start opensm on one host of the subnet, or enable the manager in a switch."},
    {.name = cause::subnet_query_failed,
     .advice = "Load ib_umad, and get access to /dev/infiniband/umad*. If you have both, read the subnet "
               "manager's log."},
    {.name = cause::group_missing,
     .error_number = EINVAL,
     .advice = "Add the ipoib flag or an mgid= line to the partition, or start a full member."},
    {.name = cause::group_mtu,
     .error_number = EINVAL,
     .advice =
         "Set mtu= on the group or its partition (4 is 2048 bytes, and 5 is 4096), and restart opensm."},
    {.name = cause::group_rate,
     .error_number = EINVAL,
     .advice = "If the link should be faster, check its cable. Otherwise lower rate= on the group or its "
               "partition, and restart opensm."},
    {.name = cause::group_sl,
     .error_number = EINVAL,
     .advice = "Set sl= on the group or its partition, and restart opensm with QoS on (-Q)."},
    {.name = cause::join_refused,
     .error_number = EINVAL,
     .advice = "Run `fabcheck subnet --group ADDRESS` with access to the umad device."},
};

}  // namespace

std::span<const Cause> all_causes() {
  return causes;
}

const Cause& cause_named(std::string_view name) {
  static constexpr Cause unknown;
  const Cause* found = std::find_if(std::begin(causes), std::end(causes),
                                    [&](const Cause& cause) { return cause.name == name; });
  return found == std::end(causes) ? unknown : *found;
}

std::string advice_for(std::string_view cause, std::optional<Transport> transport) {
  const Cause& entry = cause_named(cause);
  const std::string_view special = transport == Transport::InfiniBand ? entry.on_infiniband
                                   : transport == Transport::Roce     ? entry.on_roce
                                   : transport == Transport::Iwarp    ? entry.on_iwarp
                                   : transport == Transport::Ip       ? entry.on_ip
                                                                      : "";
  return std::string(special.empty() ? entry.advice : special);
}

}  // namespace cm
