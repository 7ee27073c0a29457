// The nodes by which one port joins, or sends to, as many of a list of groups as its host allows.
#pragma once

#include <list>

#include "diagnosis/pair_set.hpp"
#include "node/node.hpp"

namespace cm {

class GroupNodes {
 public:
  struct Place {
    Node* node = nullptr;
    Destination destination = 0;
  };

  /// Runs the loop until each of `wanted` is open or refused. `config` has all but the groups.
  GroupNodes(EventLoop& loop, Provider& provider, const NodeConfig& config, std::span<const ListedGroup> all,
             std::span<const std::uint32_t> wanted);

  std::list<Node>& nodes() { return nodes_; }
  const IndexSet& opened() const { return opened_; }
  /// `group` must be among the opened.
  const Place& place_of(std::uint32_t group) const { return places_.at(group); }

  struct Refusal {
    Finding problem;  ///< Of the first group that could not be opened by itself.
    NodeConfig config;
    PathFacts facts;
  };
  const std::optional<Refusal>& refusal() const { return refusal_; }

 private:
  void open(std::span<const std::uint32_t> groups);

  EventLoop& loop_;
  Provider& provider_;
  const NodeConfig config_;
  const std::span<const ListedGroup> all_;
  std::list<Node> nodes_;
  IndexSet opened_;
  std::map<std::uint32_t, Place> places_;
  std::optional<Refusal> refusal_;
  TimePoint search_deadline_ = never;
};

/// How many nodes so many groups take, if none is refused.
std::uint32_t nodes_for_groups(std::size_t groups);

}  // namespace cm
