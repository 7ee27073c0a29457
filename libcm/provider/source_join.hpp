// A source-specific join on RoCE v2, which rdma_cm lacks. The connection manager makes a send-only join,
// which sends no IGMP; the QP is attached by hand; and sockets hold the memberships that the network hears
// of.
#pragma once

#include <infiniband/verbs.h>

#include "core/owned.hpp"
#include "node/config.hpp"

namespace cm {

/// Throws `unsupported` unless the port can do it.
void require_source_joins(const PathFacts& facts);

/// It must go before the QP does.
class SourceJoin {
 public:
  SourceJoin(ibv_qp* qp, const ibv_ah_attr& group, std::span<const Address> sources, const Address& local);
  SourceJoin(const SourceJoin&) = delete;
  SourceJoin& operator=(const SourceJoin&) = delete;
  ~SourceJoin() { ibv_detach_mcast(qp_, &gid_, lid_); }

 private:
  ibv_qp* qp_;
  ibv_gid gid_;
  std::uint16_t lid_;
  std::vector<Descriptor> sockets_;
};

}  // namespace cm
