#include "mesh/member/member_part.hpp"

#include "mesh/member/member.hpp"
#include "mesh/member/partition_member.hpp"

namespace cm {

std::unique_ptr<MemberPart> make_member_part(EventLoop& loop, const MeshOptions& options,
                                             Directory& directory, std::uint32_t token,
                                             std::function<bool()> abandoned) {
  if (options.partitions)
    return std::make_unique<PartitionMember>(loop, options, directory, token, std::move(abandoned));
  return std::make_unique<Member>(loop, options, directory, token, std::move(abandoned));
}

}  // namespace cm
