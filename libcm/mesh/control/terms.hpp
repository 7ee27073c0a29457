// What a host must share with its leader, and the leader's judgement of that.
#pragma once

#include "mesh/control/directory.hpp"
#include "mesh/control/messages.hpp"

namespace cm {

class MeetingTerms {
 public:
  /// Both must outlive it.
  MeetingTerms(const MeshOptions& options, Directory& directory);

  control::Join own_join() const;
  /// With no refusal if `host`, the caller's place in the list, may take part.
  control::Welcome judge(const control::Join& join, std::optional<std::uint32_t> host, const Address& from);
  /// The same on all hosts that can meet.
  std::uint32_t shared_token() const;

 private:
  const MeshOptions& options_;
  Directory& directory_;
  const std::uint64_t digest_;
  const std::vector<control::Term> terms_;
};

}  // namespace cm
