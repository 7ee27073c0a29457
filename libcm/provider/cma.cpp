// The cma provider: set-up through librdmacm.
#include <map>

#include "node/verify.hpp"
#include "provider/cma_backend.hpp"
#include "provider/providers.hpp"
#include "provider/status.hpp"

namespace cm {
namespace {

void refuse_what_the_cm_decides(const NodeConfig& config) {
  if (config.gid_index) {
    fail(error(cause::unsupported, "Under cma the connection manager picks the GID from the route.",
               "Leave out -g, or use `--provider scm`."));
  }
  if (is_connected(config.role) && (config.path.sl.value_or(0) != 0 || config.path.hop_limit)) {
    fail(error(cause::unsupported,
               "Under cma the connection manager sets an RC path's service level and hop limit.",
               "Use --tos, or `--provider scm`."));
  }
}

// The address and port of a client's id.
using Caller = std::pair<Gid, std::uint16_t>;

std::optional<Caller> datagram_caller(const rdma_cm_id& request) {
  const auto from = Address::from_sockaddr(&request.route.addr.dst_addr);
  // An AF_IB request names no port of the client's.
  if (request.ps == RDMA_PS_TCP || !from || from->family() == Address::Family::InfiniBand)
    return std::nullopt;
  return Caller{from->gid(), port_of(request.route.addr.dst_storage)};
}

class CmaListener final : public Listener {
 public:
  CmaListener(CmChannel& channel, DevicePool& devices, const NodeConfig& config, Observer observer)
      : channel_(channel), devices_(devices), observer_(std::move(observer)) {
    // A server that no port could serve says so now, not after a wait for a client.
    ports_with_pkey(config);
    const bool any_device = config.device.empty() && !config.device_port;
    const CmSource source = config.source || !any_device ? choose_source(channel, config) : CmSource{};
    ids_.push_back(listen_on(source.address.value_or(Address()), config.port, source.pkey, config));
    if (source.address) return;
    // A second id, because on iWARP one IPv6 wildcard cannot take IPv4 requests too.
    try {
      ids_.push_back(
          listen_on(Address::any(Address::Family::Ipv6), CmaListener::port(), source.pkey, config));
    } catch (const Failure&) {
      return;  // This host has no IPv6.
    }
  }

  std::uint16_t port() const override { return be16toh(rdma_get_src_port(ids_.front()->get())); }

 private:
  std::unique_ptr<CmId> listen_on(const Address& address, std::uint16_t port, Pkey pkey,
                                  const NodeConfig& config) {
    auto owned = std::make_unique<CmId>(channel_, port_space_of(config),
                                        [this](CmEvent event) { on_event(std::move(event)); });
    rdma_cm_id* id = owned->get();
    const auto set_option = [id](int name, auto value) {
      check_call(rdma_set_option(id, RDMA_OPTION_ID, name, &value, sizeof value), "rdma_set_option");
    };
    if (!config.source) set_option(RDMA_OPTION_ID_AFONLY, 1);
    if (rdma_bind_addr(id, CmAddress(address, port, id->ps, pkey).get()) != 0)
      fail(cm_call_failed("rdma_bind_addr", errno, config));
    if (id->verbs != nullptr) {
      const Port bound = query_port(id->verbs, id->port_num);
      verify_port(config, bound);
      device_name_ = bound.device;
    }
    if (config.path.tos) set_option(RDMA_OPTION_ID_TOS, *config.path.tos);
    check_call(rdma_listen(id, 1024), "rdma_listen");
    return owned;
  }

  void on_event(CmEvent event) {
    if (event.type == RDMA_CM_EVENT_DEVICE_REMOVAL)
      return observer_.failure(device_was_removed(device_name_));
    if (!event.request) return;
    const auto hello = Hello::decode(event.private_data);
    const auto from = Address::from_sockaddr(&event.request->route.addr.dst_addr);
    const std::optional<Caller> caller = datagram_caller(*event.request);
    if (caller && answered_again(*caller, event.request.get())) return;
    auto backend = std::make_unique<CmaBackend>(channel_, devices_, std::move(event.request), hello);
    if (caller) remember(*caller, backend->acceptance());
    observer_.request({std::move(backend), hello, from});
  }

  // The kernel forgets a UD request once it is answered. If the answer is lost, or the network duplicates
  // the request, it comes again as a new one, and must get the same QP.
  bool answered_again(const Caller& caller, rdma_cm_id* request) const {
    const auto known = acceptances_.find(caller);
    const auto earlier = known != acceptances_.end() ? known->second.lock() : nullptr;
    if (!earlier) return false;
    rdma_conn_param parameters = *earlier;
    // If this fails, the client's deadline says so.
    rdma_accept(request, &parameters);
    return true;
  }

  void remember(const Caller& caller, std::weak_ptr<const rdma_conn_param> acceptance) {
    if (acceptances_.size() >= next_sweep_) {
      std::erase_if(acceptances_, [](const auto& entry) { return entry.second.expired(); });
      next_sweep_ = 2 * acceptances_.size() + 1;
    }
    acceptances_[caller] = std::move(acceptance);
  }

  CmChannel& channel_;
  DevicePool& devices_;
  Observer observer_;
  std::map<Caller, std::weak_ptr<const rdma_conn_param>> acceptances_;
  std::size_t next_sweep_ = 0;
  std::string device_name_ = "in use";
  std::vector<std::unique_ptr<CmId>> ids_;
};

class CmaProvider final : public Provider {
 public:
  explicit CmaProvider(EventLoop& loop) : channel_(loop), devices_(loop) {}

  std::string_view name() const override { return "cma"; }

  std::unique_ptr<Backend> create_backend(const NodeConfig& config) override {
    refuse_what_the_cm_decides(config);
    return std::make_unique<CmaBackend>(channel_, devices_);
  }

  std::unique_ptr<Listener> listen(const NodeConfig& config, Listener::Observer observer) override {
    refuse_what_the_cm_decides(config);
    return std::make_unique<CmaListener>(channel_, devices_, config, std::move(observer));
  }

 private:
  CmChannel channel_;
  DevicePool devices_;
};

}  // namespace

std::unique_ptr<Provider> make_cma_provider(EventLoop& loop) {
  return std::make_unique<CmaProvider>(loop);
}

}  // namespace cm
