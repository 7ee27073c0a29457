// librdmacm's event channel and ids. Events are copied and acknowledged before anyone sees them, since
// destroying an id blocks on those that are not.
#pragma once

#include <rdma/rdma_cma.h>

#include <unordered_map>

#include "core/owned.hpp"
#include "node/config.hpp"
#include "node/event_loop.hpp"

namespace cm {

using CmIdHandle = Owned<rdma_cm_id, rdma_destroy_id>;

struct CmEvent {
  rdma_cm_event_type type;
  int status = 0;
  std::string private_data;
  rdma_ud_param datagram{};  ///< For a join, and a UD client's ESTABLISHED.
  const void* join_context = nullptr;
  CmIdHandle request;  ///< The new id of a CONNECT_REQUEST.
};

class CmChannel {
 public:
  using Handler = std::function<void(CmEvent)>;

  explicit CmChannel(EventLoop& loop);

 private:
  friend class CmId;
  void read_events();

  Owned<rdma_event_channel, rdma_destroy_event_channel> channel_;
  Watch watch_;
  std::unordered_map<rdma_cm_id*, Handler> handlers_;
};

/// An id whose events go to `handler`.
class CmId {
 public:
  CmId(CmChannel& channel, rdma_port_space space, CmChannel::Handler handler);
  CmId(CmChannel& channel, CmIdHandle request, CmChannel::Handler handler);
  ~CmId();
  CmId(const CmId&) = delete;
  CmId& operator=(const CmId&) = delete;

  rdma_cm_id* get() const { return id_.get(); }
  rdma_cm_id* operator->() const { return id_.get(); }

 private:
  CmChannel& channel_;
  CmIdHandle id_;
};

rdma_port_space port_space_of(const NodeConfig& config);

/// A socket address for the CM. `pkey` and `space` matter only under AF_IB.
class CmAddress {
 public:
  CmAddress(const Address& address, std::uint16_t port, rdma_port_space space, Pkey pkey = {});
  sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage_); }

 private:
  sockaddr_storage storage_{};
};

}  // namespace cm
