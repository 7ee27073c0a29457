// What mckey's test and its feed listener share: which groups, and which node joins each.
#pragma once

#include <set>
#include "run/test.hpp"

namespace cm {

/// Every group of the options, with its sources. Throws `bad_argument`.
std::vector<ListedGroup> groups_of(const TestOptions& options);

/// `config` with these groups. Over RDMA they lose their ports.
NodeConfig with_groups(NodeConfig config, std::vector<ListedGroup> groups, bool rdma);

/// The groups of `whole` in `sets` nearly equal parts, in order. The rest of each is as in `whole`.
std::vector<NodeConfig> split_groups(const NodeConfig& whole, std::size_t sets);

/// Names groups by their addresses, and adds the port to one that comes with several.
class GroupNames {
 public:
  explicit GroupNames(std::span<const NodeConfig> configs);
  std::string operator()(const Node& node, std::size_t position) const;

 private:
  std::set<Gid> ambiguous_;
};

/// Adds `causes` ahead of the findings of their severity.
void put_first(Findings& findings, Findings causes);

}  // namespace cm
