// Two hosts on the verbs double, and a whole test run between them, each end on a thread of its own.
#pragma once

#include <gtest/gtest.h>
#include <netinet/in.h>

#include <algorithm>
#include <future>

#include "core/owned.hpp"
#include "double/fabric.hpp"
#include "run/test.hpp"

namespace cm::bench {

using verbs_double::add_partition, verbs_double::CmStep, verbs_double::DeviceSpec, verbs_double::Fabric,
    verbs_double::infiniband, verbs_double::intel_roce, verbs_double::QpRecord, verbs_double::soft_iwarp,
    verbs_double::soft_roce;
using Fate = verbs_double::Verdict;
using Devices = std::vector<DeviceSpec>;

inline Address ip(const char* text) {
  return Address::parse(text).value();
}

inline Address gid(const char* text) {
  return Address::infiniband(Gid::parse(text).value());
}

/// Two InfiniBand hosts. Slot 1 of each gets its pkey, if that is not 0, and an IPoIB child in 127.0.1.0/24.
inline Devices subnet(std::uint16_t client_pkey = 0, std::uint16_t server_pkey = 0) {
  Devices devices = infiniband(2);
  for (DeviceSpec& device : devices) device.ports[0].pkeys.resize(4);
  if (client_pkey != 0) add_partition(devices[0].ports[0], client_pkey, "127.0.1.1");
  if (server_pkey != 0) add_partition(devices[1].ports[0], server_pkey, "127.0.1.2");
  return devices;
}

/// The causes of the errors, or of the warnings, with spaces between.
inline std::string causes_of(const Findings& findings, Severity severity = Severity::Error) {
  std::string text;
  for (const Finding& finding : findings) {
    if (finding.severity == severity) text += (text.empty() ? "" : " ") + finding.cause;
  }
  return text;
}

/// Its devices are dev0, dev1 and so on, so that nothing is read from a real one's files. At its end nothing
/// may be left over.
class CheckedFabric : public Fabric {
 public:
  explicit CheckedFabric(Devices devices) : Fabric(renamed(std::move(devices))) {}
  ~CheckedFabric() {
    EXPECT_EQ(live_objects(), (std::map<std::string, std::size_t>()));
    EXPECT_EQ(violations(), std::vector<std::string>());
  }

  QpRecord qp_on(std::string_view device) const { return last_on(qps(), device); }
  ibv_ah_attr ah_on(std::string_view device) const { return last_on(ahs(), device).attr; }
  bool saw(std::string_view call) const { return std::ranges::count(calls(), call) > 0; }

 private:
  static Devices renamed(Devices devices) {
    for (std::size_t at = 0; at < devices.size(); ++at) devices[at].name = "dev" + std::to_string(at);
    return devices;
  }
  template <class Record>
  static Record last_on(std::vector<Record> records, std::string_view device) {
    std::erase_if(records, [&](const Record& record) { return record.device != device; });
    return records.at(records.size() - 1);
  }
};

/// Keeps a TCP port from other tests, while a listener with SO_REUSEADDR can still take it.
class ReservedPort {
 public:
  ReservedPort() {
    const int on = 1;
    // On every address, as a mesh listens: on one alone, the kernel may pick a port that another holds.
    sockaddr_storage address = Address::any(Address::Family::Ipv4).to_sockaddr();
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t length = sizeof(sockaddr_in);
    check_call(bind(socket_.get(), generic, length), "bind");
    check_call(setsockopt(socket_.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on), "setsockopt");
    check_call(getsockname(socket_.get(), generic, &length), "getsockname");
    number = port_of(address);
  }
  std::uint16_t number = 0;

 private:
  Descriptor socket_{socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
};

struct Mode {
  const char* name;
  const char* provider;
  Role client;
  Role server;
};
inline constexpr Mode multicast{"multicast", "cma", Role::MulticastSender, Role::MulticastReceiver};
inline constexpr Mode ud_cma{"ud_cma", "cma", Role::DatagramClient, Role::DatagramServer};
inline constexpr Mode ud_scm{"ud_scm", "scm", Role::DatagramClient, Role::DatagramServer};
inline constexpr Mode rc_cma{"rc_cma", "cma", Role::ConnectedClient, Role::ConnectedServer};
inline constexpr Mode rc_scm{"rc_scm", "scm", Role::ConnectedClient, Role::ConnectedServer};
inline constexpr Mode all_modes[] = {multicast, ud_cma, ud_scm, rc_cma, rc_scm};

/// A client is on dev0, and a server on dev1.
inline NodeConfig config_for(const Mode& mode, Role role, std::uint16_t port) {
  const bool client = role == mode.client;
  NodeConfig config{.role = role, .source = ip(client ? "127.0.0.1" : "127.0.0.2"), .port = port};
  if (is_client(role)) config.peer = ip("127.0.0.2");
  if (is_multicast(role)) config.groups = {ip("239.1.1.1")};
  if (mode.provider == std::string_view("scm")) config.device = client ? "dev0" : "dev1";
  config.queues.send_depth = 8;
  config.timeout = 20s;
  return config;
}

struct End : TestOptions {
  End(const Mode& mode, Role role, std::uint16_t port) {
    provider = mode.provider;
    node = config_for(mode, role, port);
    traffic.wait = traffic.timeout = node.timeout;
    receive_depth = 128;
    settle = {};
    tuning.polling = Polling::Sleep;
  }

  void run() {
    observer.node = [this](const PathFacts& seen, bool) { facts = seen; };
    if (is_connected(node.role)) {
      ping_pong = run_ping_pong(loop, *this, observer);
    } else {
      ping_pong.run = (is_multicast(node.role) ? run_multicast : run_datagram)(loop, *this, observer);
    }
  }
  std::string causes(Severity severity = Severity::Error) const {
    return causes_of(result.findings, severity);
  }
  std::string message() const { return result.findings.empty() ? "" : result.findings[0].message; }
  /// The first flow that came to this end.
  Flow inflow() const {
    return result.flows.at(node.role == Role::DatagramClient || is_connected(node.role) ? 1 : 0);
  }

  EventLoop loop;
  TestObserver observer;
  PathFacts facts;
  PingPongResult ping_pong;
  const RunResult& result = ping_pong.run;
};

/// For multicast the sender is the client, and the receiver the server.
class Bench {
  ReservedPort port_;

 public:
  Bench(Devices devices, const Mode& mode)
      : fabric(std::move(devices)),
        client(mode, mode.client, port_.number),
        server(mode, mode.server, port_.number),
        trace_(__FILE__, __LINE__, mode.name) {}

  void both(const std::function<void(End&)>& change) {
    change(client);
    change(server);
  }

  /// Starts the client once the server is waiting for it, or has ended.
  void run() {
    std::promise<void> waiting;
    std::once_flag once;
    const auto let_client_start = [&] { std::call_once(once, [&] { waiting.set_value(); }); };
    server.observer.stage = [&](Stage stage) {
      if (stage == Stage::Listening || stage == Stage::Receiving) let_client_start();
    };
    const std::jthread serving([&] {
      server.run();
      if (stop_together && server.result.verdict != Verdict::Pass) client.loop.interrupt();
      let_client_start();
    });
    waiting.get_future().wait();
    if (before_client) before_client();
    client.run();
    if (stop_together && client.result.verdict != Verdict::Pass) server.loop.interrupt();
  }

  /// Runs, and requires that both ends pass with every message.
  testing::AssertionResult passes() {
    run();
    for (const End* end : {&client, &server}) {
      const bool receives = end->node.role != Role::MulticastSender && !end->traffic.duration;
      if (end->result.verdict != Verdict::Pass ||
          (receives && end->inflow().received != end->traffic.count)) {
        return testing::AssertionFailure()
               << "client: " << client.message() << "\nserver: " << server.message();
      }
    }
    return testing::AssertionSuccess();
  }

  CheckedFabric fabric;
  End client;
  End server;
  std::function<void()> before_client;
  bool stop_together = false;  ///< An end that fails interrupts the other, in place of its timeout.

 private:
  testing::ScopedTrace trace_;
};

}  // namespace cm::bench
