#include "diagnosis/group_advice.hpp"

#include "core/mtu.hpp"
#include "diagnosis/partition_lines.hpp"

namespace cm {

Finding with_group_advice(Finding finding, const GroupRecord& wanted) {
  const Gid broadcast = broadcast_mgid(wanted.pkey);
  // IPoIB joins each of its groups with the settings of the broadcast group.
  const bool follows_broadcast = is_ipoib_group(wanted.mgid);
  const PlannedGroup group{follows_broadcast ? broadcast : wanted.mgid,
                           follows_broadcast,
                           static_cast<std::uint8_t>(mtu_code(wanted.mtu)),
                           static_cast<std::uint8_t>(rate_code(wanted.rate_gbps.value_or(10))),
                           wanted.service_level,
                           wanted.qkey};
  const PartitionCensus nobody;
  PartitionAdvice advice = PartitionAdvisor(wanted.pkey, nobody, nullptr).set_groups(std::array{&group});
  if (!follows_broadcast) {
    advice.fix =
        "A group that partitions.conf does not define takes the MTU and rate of its first member's "
        "port, whatever its partition says. So end its members and let the weakest port join first, or "
        "define it. " +
        advice.fix;
  }
  if (!finding.fix.empty()) advice.fix = finding.fix + ' ' + advice.fix;
  return advised(std::move(finding), advice);
}

}  // namespace cm
