// Watches a receiver's own host during a run, to say afterwards why a group was silent.
#pragma once

#include "inspect/group_tap.hpp"
#include "node/node.hpp"

namespace cm {

class SilenceWatch {
 public:
  /// Start it before the joins.
  SilenceWatch(EventLoop& loop, std::span<const ListedGroup> groups);

  /// `positions` are in the node's groups. Call it when the run is over.
  void note_silent(const Node& node, std::span<const std::size_t> positions);
  /// Puts the host's own causes in the place of the findings that nothing arrived, or else adds to their
  /// advice.
  void explain(Findings& findings);

 private:
  struct Interface {
    Address address;
    bool is_udp = true;
    std::vector<ListedGroup> silent;
  };

  void await_sample(unsigned taken);

  Timer timer_;
  std::optional<GroupTap> tap_;
  std::optional<Watch> tap_watch_;
  std::optional<std::uint64_t> filter_drops_before_;
  std::map<Gid, Interface> interfaces_;
};

}  // namespace cm
