// A node's backend over librdmacm: one id, and the QP on it.
#pragma once

#include "provider/cm_source.hpp"
#include "provider/source_join.hpp"
#include "provider/verbs_backend.hpp"

namespace cm {

class CmaBackend final : public VerbsBackend {
 public:
  CmaBackend(CmChannel& channel, DevicePool& devices);
  /// For a listener's request.
  CmaBackend(CmChannel& channel, DevicePool& devices, CmIdHandle request, std::optional<Hello> hello);
  ~CmaBackend() override { release(); }

  void bind() override;
  void resolve_address() override;
  void resolve_route() override;
  PathFacts inspect() override;
  void create_queue() override;
  void join() override;
  void connect() override;
  void accept() override;
  void drain() override;
  void reject() override;
  void release() override;

  /// What `accept` tells the client, for as long as that holds.
  std::weak_ptr<const rdma_conn_param> acceptance() const { return acceptance_; }

 private:
  /// Its address is the join's context, and must be the very bytes that the leave is given.
  struct Membership {
    CmAddress address;
    std::optional<QueueAddress> joined;
    std::unique_ptr<SourceJoin> for_sources;
  };

  void on_event(const CmEvent& event);
  /// Which group a join's event is about.
  std::size_t position_of(const CmEvent& event) const;
  void on_joined(const CmEvent& event);
  void on_established(const CmEvent& event);
  void on_error(const CmEvent& event);
  void adopt_device();
  void note_connection();
  bool has_sources(std::size_t position) const;
  void request_joins();
  void leave_groups() override;
  rdma_conn_param connection_parameters();
  int step_timeout_ms() const;
  void check(int result, std::string_view call) const;

  CmChannel& cm_channel_;
  DevicePool& devices_;
  std::optional<CmId> id_;
  CmSource source_;
  std::optional<rdma_cm_event_type>
      awaited_;  ///< The event that ends the step in hand, unless that is a join.
  PathFacts last_facts_;
  std::optional<Hello> peer_hello_;
  std::string own_hello_;
  std::shared_ptr<rdma_conn_param> acceptance_ = std::make_shared<rdma_conn_param>();
  QueueAddress remote_;
  std::uint32_t own_psn_ = 0;
  std::vector<Membership> memberships_;
  std::size_t joins_requested_ = 0;
  std::size_t joins_done_ = 0;
  bool unanswered_request_ = false;
  bool connected_ = false;
};

}  // namespace cm
