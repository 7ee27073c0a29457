// One node in one group, read a batch at a time.
#pragma once

#include <cm/group.hpp>

#include "node/node.hpp"

namespace cm {

class Membership {
 public:
  /// Starts to join, or throws. `on_news` is called from the loop when it is worth asking again, and may
  /// destroy this object.
  Membership(EventLoop& loop, const JoinOptions& options, const Callback& on_news);

  bool has_joined() const { return node_->was_ready(); }
  bool has_failed() const { return node_->has_ended(); }
  /// Once it has joined.
  JoinResult describe();
  /// What has arrived. After nothing, `on_news` follows.
  std::optional<Batch> receive();
  /// Those not taken before, with a failure explained.
  Findings take_findings();

 private:
  EventLoop& loop_;
  Chore news_;
  std::unique_ptr<Provider> provider_;
  std::optional<Node> node_;
  std::optional<Watch> watch_;
  bool readable_ = false;
  Findings taken_;
};

}  // namespace cm
