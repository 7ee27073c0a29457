// The ip provider: the same tests over the kernel's UDP sockets. A datagram client and server swap hellos,
// which name their UDP ports, over TCP.
#include <fmt/format.h>

#include "node/verify.hpp"
#include "provider/providers.hpp"
#include "provider/status.hpp"
#include "provider/tcp_setup.hpp"
#include "provider/udp_channel.hpp"
#include "provider/udp_socket.hpp"

namespace cm {
namespace {

InterfaceAddress interface_with(const Address& address) {
  const auto interface = find_interface(address);
  if (!interface) fail(not_a_local_address(address));
  return *interface;
}

class IpBackend final : public Backend {
 public:
  explicit IpBackend(EventLoop& loop) : loop_(loop) {}
  IpBackend(EventLoop& loop, std::unique_ptr<Stream> stream, const Hello& client)
      : loop_(loop), stream_(std::move(stream)), peer_hello_(client) {}

  void bind() override {
    if (config().source && !config().source->is_any()) interface_ = interface_with(*config().source);
    report_done();
  }

  void resolve_address() override {
    if (is_multicast(config().role)) {
      const auto routed = interface_ ? interface_->address : route_source(config().groups.front());
      if (!routed || routed->is_any()) fail(no_route_to(config().groups.front(), config()));
      if (!interface_) interface_ = interface_with(*routed);
      return report_done();
    }
    stream_ = std::make_unique<Stream>(loop_);
    stream_->connect(config().source, config().peer, config().port, [this](int error_number) {
      if (error_number == 0) return report_done();
      Event event = dial_failed(error_number, config());
      report(event.kind, std::move(event.finding));
    });
  }

  PathFacts inspect() override {
    if (!interface_ && !stream_) fail(no_route_to(config().groups.front(), config()));
    if (!interface_) interface_ = interface_with(stream_->local_address());
    PathFacts facts{.port = std::make_shared<const Port>(port_of_interface(*interface_)),
                    .source = interface_->address,
                    .peer = peer_hello_,
                    .local = {.gid = interface_->address.gid(), .qpn = udp_port_}};
    if (stream_) {
      facts.peer_address = stream_->remote_address();
      facts.path_mtu = route_payload_limit(*facts.peer_address);
      facts.remote = {.gid = facts.peer_address->gid(), .qpn = peer_hello_ ? peer_hello_->udp_port : 0U};
    }
    for (std::size_t at = 0; at < config().groups.size(); ++at)
      facts.groups.push_back({.gid = config().groups[at].gid(), .qpn = config().port_of_group(at)});
    return last_facts_ = facts;
  }

  void create_queue() override {
    std::vector<UdpSocket> sockets;
    if (is_member()) {
      sockets = open_member_sockets(config(), *interface_);
    } else {
      sockets.push_back({open_udp_socket(config(), *interface_)});
    }
    udp_port_ = local_port(sockets.front().descriptor.get());
    channel_ =
        std::make_unique<UdpChannel>(std::move(sockets), config(), last_facts_.port->active_mtu, *interface_);
    report_done();
  }

  void repair_queue() override {
    const Port port = port_of_interface(interface_with(interface_->address));
    if (port.state != PortState::Active) fail(inactive_port(port.name(), port.transport, port.state));
    channel_->discard_work();
    report_done();
  }

  void join() override {
    channel_->join_groups();
    report_done();
  }

  void connect() override {
    greet(false);
    stream_->read(Hello::wire_size, [this](int error_number, const std::string& bytes) {
      attempt([&] {
        last_facts_.peer = peer_hello_ = Hello::decode(bytes);
        if (error_number != 0 || !peer_hello_) fail(setup_broke_off(*stream_));
        if (peer_hello_->refusing) fail(explain_rejection(config(), last_facts_));
        channel_->set_peer(config().peer, peer_hello_->udp_port);
        report_done();
      });
    });
  }

  void accept() override {
    greet(false);
    report_done();
  }

  void reject() override { greet(true); }

  void release() override {
    channel_.reset();
    stream_.reset();
  }

  Channel* channel() override { return channel_.get(); }

 private:
  // A sender does not join: its socket has a port of its own, where receivers answer.
  bool is_member() const { return config().role == Role::MulticastReceiver; }

  void greet(bool refusing) {
    Hello hello = make_hello(config(), last_facts_);
    hello.udp_port = udp_port_;
    hello.refusing = refusing;
    stream_->write(hello.encode());
  }

  EventLoop& loop_;
  std::unique_ptr<Stream> stream_;
  std::optional<Hello> peer_hello_;
  std::optional<InterfaceAddress> interface_;
  PathFacts last_facts_;
  std::uint16_t udp_port_ = 0;
  std::unique_ptr<UdpChannel> channel_;
};

void refuse_what_udp_lacks(const NodeConfig& config) {
  if (is_connected(config.role)) {
    fail(error(cause::unsupported, "The ip provider carries multicast and datagrams, not RC.",
               "Use `--provider scm` or `--provider cma`."));
  }
  if (config.pkey.partition || config.pkey.index.value_or(0) != 0 || config.path.sl.value_or(0) != 0) {
    fail(error(cause::unsupported, "The ip provider has no pkeys and no service levels.",
               "Leave the option out, or use another provider."));
  }
  const auto is_gid = [](const Address& address) { return address.family() == Address::Family::InfiniBand; };
  if (is_gid(config.peer) || is_gid(config.source.value_or(Address())) ||
      (!config.groups.empty() && is_gid(config.groups.front()))) {
    fail(error(cause::unsupported, "The ip provider takes IP addresses, not GIDs.",
               "Use `--provider cma` on InfiniBand."));
  }
}

class IpProvider final : public Provider {
 public:
  explicit IpProvider(EventLoop& loop) : loop_(loop) {}

  std::string_view name() const override { return "ip"; }

  std::unique_ptr<Backend> create_backend(const NodeConfig& config) override {
    refuse_what_udp_lacks(config);
    return std::make_unique<IpBackend>(loop_);
  }

  std::unique_ptr<Listener> listen(const NodeConfig& config, Listener::Observer observer) override {
    refuse_what_udp_lacks(config);
    if (config.source && !config.source->is_any()) interface_with(*config.source);
    const auto open = [this](std::unique_ptr<Stream> stream,
                             std::string_view opening) -> std::optional<Request> {
      const auto hello = Hello::decode(opening);
      if (!hello) return std::nullopt;
      const Address from = stream->remote_address();
      return Request{std::make_unique<IpBackend>(loop_, std::move(stream), *hello), hello, from};
    };
    return std::make_unique<TcpListener>(loop_, config, Hello::wire_size, open, std::move(observer));
  }

 private:
  EventLoop& loop_;
};

}  // namespace

std::unique_ptr<Provider> make_ip_provider(EventLoop& loop) {
  return std::make_unique<IpProvider>(loop);
}

}  // namespace cm
