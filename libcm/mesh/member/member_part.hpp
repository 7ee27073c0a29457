// A host's own part in a check: it does what the leader asks, within bounds of its own. The leader has one
// too.
#pragma once

#include "mesh/control/directory.hpp"
#include "mesh/control/messages.hpp"

namespace cm {

class MemberPart {
 public:
  virtual ~MemberPart() = default;

  /// Runs the loop until it has the answer. Nothing for a message that is no request, or is out of turn.
  virtual std::optional<control::Message> answer(const control::Message& request) = 0;
  /// What it has seen itself, for when it has lost its leader.
  virtual RunResult own_result() = 0;
  /// The moment from which it times outages, if it does.
  virtual std::chrono::system_clock::time_point began() const { return {}; }
};

/// For the check that `options` asks for. `abandoned` says that nobody waits for the answer any more.
std::unique_ptr<MemberPart> make_member_part(EventLoop& loop, const MeshOptions& options,
                                             Directory& directory, std::uint32_t token,
                                             std::function<bool()> abandoned);

}  // namespace cm
