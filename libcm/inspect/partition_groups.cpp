#include "inspect/partition_groups.hpp"

#include "core/failure.hpp"

namespace cm {

std::vector<PartitionGroups> gather_partition_groups(const std::string& device, std::uint8_t port,
                                                     std::span<const Pkey> partitions, Duration timeout) {
  std::vector<PartitionGroups> answers;
  std::string lasting_problem;
  try {
    Management management(find_subnet_port(device, port), timeout);
    for (const Pkey partition : partitions) {
      Answer<GroupRecord> all = management.groups(partition);
      if (all.state == AnswerState::Silent || all.state == AnswerState::NotSent) {
        lasting_problem = all.problem;
        break;
      }
      // A list that is cut short may lack the group that matters most, and one record always fits.
      if (const Gid broadcast = broadcast_mgid(partition); all.state == AnswerState::CutShort) {
        std::erase_if(all.records, [&](const GroupRecord& group) { return group.mgid == broadcast; });
        const Answer<GroupRecord> one = management.group(broadcast);
        if (one.first() != nullptr) all.records.push_back(*one.first());
      }
      answers.push_back({partition, std::move(all.records), std::move(all.problem)});
    }
  } catch (const Failure& failure) {
    lasting_problem = failure.finding().message;
    if (lasting_problem.ends_with('.')) lasting_problem.pop_back();
  }
  for (const Pkey partition : partitions.subspan(answers.size())) {
    answers.push_back({partition, {}, lasting_problem});
  }
  return answers;
}

}  // namespace cm
