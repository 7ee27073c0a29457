#include "diagnosis/node_faults.hpp"

#include <fmt/format.h>

namespace cm {
namespace {

// The connection manager's, in its UDP port space. In the IPoIB port space it takes the broadcast group's.
constexpr std::uint32_t udp_space_qkey = 0x01234567;

std::optional<Finding> unlike_existing_group(const RefusedJoin& join, const GroupRecord& group) {
  if (!join.broadcast) return std::nullopt;
  const GroupRecord& broadcast = *join.broadcast;
  const std::uint32_t qkey = join.ipoib_port_space ? broadcast.qkey : udp_space_qkey;
  const auto change_line = [&](const std::string& setting) {
    return fmt::format("Put `{}` on the line `mgid={}` in partitions.conf, and restart opensm.", setting,
                       group.mgid.text());
  };
  if (group.qkey != qkey) {
    return error(cause::join_refused,
                 fmt::format("The group {} has the Q_Key {:#010x}, and this join used {:#010x}.",
                             join.group.text(), group.qkey, qkey),
                 group.qkey == broadcast.qkey   ? "Add -p 2, to join with IPoIB's Q_Key."
                 : group.qkey == udp_space_qkey ? "Leave out -p, as the group's other members do."
                                                : change_line(fmt::format("Q_Key={:#010x}", qkey)))
        .with("qkey", fmt::format("{:#010x}", qkey))
        .with("group_qkey", fmt::format("{:#010x}", group.qkey));
  }
  if (group.service_level == broadcast.service_level) return std::nullopt;
  return error(cause::join_refused,
               fmt::format(
                   "The group {} is on SL {}, and the connection manager joins only on its partition's, "
                   "SL {}.",
                   join.group.text(), group.service_level, broadcast.service_level),
               change_line(fmt::format("sl={}", broadcast.service_level)))
      .with("group_sl", group.service_level);
}

// opensm makes a group with IPoIB's signature only if it is like the broadcast group that its MGID names.
std::optional<Finding> unlike_ipoib(const RefusedJoin& join) {
  const Gid mgid = mgid_of(join.group, join.pkey, join.ipoib_port_space);
  const std::optional<Pkey> named = partition_in(mgid);
  if (!named || mgid.bytes[3] != 0x1b) return std::nullopt;
  if (named->partition() != join.pkey.partition()) {
    return error(cause::pkey_mismatch,
                 fmt::format("The MGID {} names partition {}, but the local address is in {}.", mgid.text(),
                             named->text(), join.pkey.as_full_member().text()),
                 fmt::format("Give -b the address of an IPoIB interface in {}.", named->text()))
        .with("group_pkey", named->text());
  }
  if (join.ipoib_port_space) return std::nullopt;
  Gid other = mgid;
  other.bytes[3] = 0x01;
  return error(cause::join_refused,
               fmt::format(
                   "The MGID {} has IPoIB's prefix, and so needs IPoIB's Q_Key; this join used {:#010x}.",
                   mgid.text(), udp_space_qkey),
               fmt::format("Add -p 2, to join with IPoIB's Q_Key, or choose another prefix, as in {}.",
                           other.text()))
      .with("qkey", fmt::format("{:#010x}", udp_space_qkey));
}

Finding no_room_for(const Address& group, std::uint64_t joined) {
  return error(
             cause::resource_limit,
             fmt::format(
                 "The subnet manager would not create the group {}{}: the subnet has no multicast LID left.",
                 group.text(), joined > 0 ? fmt::format(", after {} were joined", joined) : ""),
             "Use fewer --groups, or end other members. `saquery -g` lists the groups, and `smpquery "
             "switchinfo` how many a switch holds (McastFdbCap).")
      .likely();
}

}  // namespace

std::optional<Finding> diagnose_join(const RefusedJoin& join) {
  if (join.existing) return unlike_existing_group(join, *join.existing);
  if (auto fault = unlike_ipoib(join)) return fault;
  // The kernel makes a valid MGID of any IP group, so only room can be lacking.
  const bool valid = join.group.family() != Address::Family::InfiniBand || join.group.is_any();
  if (join.groups_joined > 0 || (join.was_asked && valid)) return no_room_for(join.group, join.groups_joined);
  if (!join.was_asked) return std::nullopt;
  return error(
      cause::join_refused,
      fmt::format("The group {} does not exist, and the subnet manager would not create it.",
                  join.group.text()),
      "Its log says why (opensm.log, ERR 1B..): the MGID may be of a reserved form, or no multicast LID "
      "may be left. The prefix ff12:4001 is free to use.");
}

void note_limited_membership(Finding& failure, const LimitedMember& own) {
  const Pkey pkey = own.pkey;
  const bool unheard = failure.cause == cause::no_traffic || failure.cause == cause::host_missing ||
                       failure.cause == cause::peer_unreachable || failure.cause == cause::rdma_blocked ||
                       failure.cause == cause::no_route;
  if (!unheard || evidence_of<bool>(failure, "limited_member") != nullptr) return;
  failure.evidence.push_back({"limited_member", true});
  failure.confidence = Confidence::Likely;
  failure.message +=
      fmt::format(" This port is a limited member of partition {}, and reaches only full members.",
                  pkey.as_full_member().text());
  failure.fix = fmt::format(
      "If the other end is limited too, make one of them full, as with `{:#018x}=full` in partition {:#06x} "
      "in "
      "partitions.conf. {}",
      own.guid, pkey.partition(), failure.fix);
}

}  // namespace cm
