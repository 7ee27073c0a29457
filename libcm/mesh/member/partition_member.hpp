// A host's own part in `fabcheck partitions`.
#pragma once

#include "mesh/member/local_port.hpp"
#include "mesh/member/member_part.hpp"
#include "mesh/member/partition_qp.hpp"

namespace cm {

class PartitionMember final : public MemberPart {
 public:
  PartitionMember(EventLoop& loop, const MeshOptions& options, Directory& directory, std::uint32_t token,
                  std::function<bool()> abandoned);

  std::optional<control::Message> answer(const control::Message& request) override;
  /// Its own ports and their tables.
  RunResult own_result() override;

 private:
  control::Tables list_tables();
  std::optional<control::Message> open(const control::OpenQps& request);
  bool allows(const control::ProbeQps& pass) const;
  control::QpsProbed probe(const control::ProbeQps& pass);
  control::QpsCounted count(const control::CountProbes& terms);
  std::optional<control::Message> ask_manager(const control::AskManager& request);
  void look_for_changes();
  void note_problems();

  EventLoop& loop_;
  const MeshOptions& options_;
  Directory& directory_;
  const std::uint32_t token_;
  std::function<bool()> abandoned_;
  Providers providers_{loop_};
  bool has_listed_ = false;
  std::vector<Port> ports_;  ///< By rail, as the leader was told.
  std::set<std::uint32_t> changed_rails_;
  std::vector<control::QpOrder> orders_;
  std::deque<PartitionQp> qps_;  ///< One for each order.
  Findings findings_;
};

}  // namespace cm
