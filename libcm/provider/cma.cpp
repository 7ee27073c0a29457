// The cma provider: set-up through librdmacm.
#include "node/verify.hpp"
#include "provider/cma_link.hpp"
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

class CmaListener final : public Listener {
 public:
  CmaListener(CmChannel& channel, DevicePool& devices, const NodeConfig& config, Observer observer)
      : channel_(channel),
        devices_(devices),
        observer_(std::move(observer)),
        id_(channel, port_space_of(config), [this](CmEvent event) { on_event(std::move(event)); }) {
    // A server that no port could serve says so now, not after a wait for a client.
    ports_with_pkey(config);
    const bool any_device = config.device.empty() && !config.device_port;
    const CmSource source = config.source || !any_device ? choose_source(channel, config) : CmSource{};
    bind(config, source);
    if (id_->verbs != nullptr) verify_port(config, query_port(id_->verbs, id_->port_num));
    if (config.path.tos) {
      std::uint8_t tos = *config.path.tos;
      check_call(rdma_set_option(id_.get(), RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &tos, sizeof tos),
                 "rdma_set_option");
    }
    check_call(rdma_listen(id_.get(), 1024), "rdma_listen");
  }

  std::uint16_t port() const override { return be16toh(rdma_get_src_port(id_.get())); }

 private:
  void bind(const NodeConfig& config, const CmSource& source) {
    const auto bind_to = [&](const Address& address) {
      return rdma_bind_addr(id_.get(), CmAddress(address, config.port, id_->ps, source.pkey).get()) == 0;
    };
    // An IPv6 wildcard takes IPv4 requests too, unless this host has no IPv6. iWARP listens by family.
    int both_families = 0;
    if (!source.address &&
        rdma_set_option(id_.get(), RDMA_OPTION_ID, RDMA_OPTION_ID_AFONLY, &both_families,
                        sizeof both_families) == 0 &&
        bind_to(Address::any(Address::Family::Ipv6))) {
      return;
    }
    if (!bind_to(source.address.value_or(Address()))) fail(cm_call_failed("rdma_bind_addr", errno, config));
  }

  void on_event(CmEvent event) {
    if (event.type == RDMA_CM_EVENT_DEVICE_REMOVAL) return observer_.failure(device_was_removed("in use"));
    if (!event.request) return;
    const auto hello = Hello::decode(event.private_data);
    const auto from = Address::from_sockaddr(&event.request->route.addr.dst_addr);
    observer_.request(
        {std::make_unique<CmaLink>(channel_, devices_, std::move(event.request), hello), hello, from});
  }

  CmChannel& channel_;
  DevicePool& devices_;
  Observer observer_;
  CmId id_;
};

class CmaProvider final : public Provider {
 public:
  explicit CmaProvider(EventLoop& loop) : channel_(loop), devices_(loop) {}

  std::string_view name() const override { return "cma"; }
  std::uint32_t groups_per_node() const override { return UINT32_MAX; }

  std::unique_ptr<Link> create_link(const NodeConfig& config) override {
    refuse_what_the_cm_decides(config);
    return std::make_unique<CmaLink>(channel_, devices_);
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
