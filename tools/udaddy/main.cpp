// udaddy: do UD datagrams get from a client to a server, and back?
#include <fmt/format.h>

#include "common/options.hpp"
#include "common/stock_options.hpp"
#include "common/test_tool.hpp"
#include "core/text.hpp"
#include "device/interfaces.hpp"
#include "provider/providers.hpp"

namespace tools {
namespace {

class Udaddy final : public TestTool {
  Command describe() override {
    cm::NodeConfig& node = options_.node;
    node.port = 7174;
    Command command{"udaddy",
                    "Exchanges UD datagrams between a client and a server, and says what arrived.",
                    "  udaddy                                            a server\n"
                    "  udaddy -s node02                                  its client\n"
                    "  udaddy -s node02 --duration 10 --rate 5000        a timed run\n"
                    "  udaddy -s node02 --ping-pong                      round trips, one at a time\n",
                    {{"-s", "HOST", "Be the client of HOST (the default is to serve)", text(server_)},
                     {"-t,--tos", "N", "Traffic class", number(node.path.tos, 0, 255, Base::C)},
                     {"-f", "FORMAT", "Of addresses: name (default), ip, ipv6 or gid", text(format_)}}};
    command.add(stock_.options(options_));
    command.add(
        {{"-P", "SPACE", "Port space by name: udp or ipoib", text(port_space_)},
         {"--provider", "NAME", "cma (default), scm or ip", provider(options_.provider)},
         {"--port", "N", "The server's port (7174)", number(node.port, 1, 65535)},
         {"--ping-pong", "", "Client: wait for each message's echo", flag(options_.traffic.ping_pong)}});
    command.add(pkey_options(node.pkey));
    options_.traffic.wait = unset;
    command.add(deadline_options(options_.traffic));
    command.add(datagram_options(options_));
    command.add(tuning_options(options_));
    return command;
  }

  void finish_options() override {
    cm::TrafficPlan& traffic = options_.traffic;
    options_.node.role = server_.empty() ? cm::Role::DatagramServer : cm::Role::DatagramClient;
    // A stock client gives up at once when nobody listens, so ours does not try for a whole minute unasked.
    if (traffic.wait == unset) traffic.wait = server_.empty() ? cm::TrafficPlan().wait : traffic.timeout;
    if (!server_.empty()) options_.node.patience = traffic.wait;
    finish_datagram_options(options_, stock_.size);

    format_ = cm::lower_case(format_);
    port_space_ = cm::lower_case(port_space_);
    if (cm::is_provider(port_space_)) {
      throw UsageError(fmt::format("-P is the port space here; use --provider {}.", port_space_));
    }
    // Stock udaddy only warns of these two.
    if (port_space_.starts_with("ipoib") || port_space_.starts_with("udp")) {
      const bool ipoib = port_space_.starts_with("ipoib");
      if (std::exchange(options_.node.ipoib_port_space, ipoib) != ipoib)
        ignore({"-p"}, "-P names another port space");
    } else if (!port_space_.empty()) {
      console().error_line(
          fmt::format("udaddy: warning: ignoring the unknown port space \"{}\"", port_space_));
    }
    if (!format_.starts_with("ip") && !format_.starts_with("gid") && !format_.starts_with("name")) {
      console().error_line(
          fmt::format("udaddy: warning: ignoring the unknown address format \"{}\"", format_));
    }
    ignore_unused_options();
  }

  void ignore_unused_options() {
    ignore_unused_datagram_options();
    const cm::TrafficPlan& traffic = options_.traffic;
    if (options_.node.ipoib_port_space && cm::abilities_of(options_.provider).opens_ports_by_name())
      ignore({"-p", "-P"}, "only the connection manager has port spaces");
    if (server_.empty())
      return ignore({"--duration", "--ping-pong"}, "the client, which has -s, decides that");
    if (!traffic.ping_pong) return;
    ignore({"--burst"}, "--ping-pong sends one message at a time");
    if (traffic.duration)
      ignore({"-C"}, "with --ping-pong and --duration it need only be the same at both ends");
  }

  cm::RunResult run(cm::EventLoop& loop) override {
    say(server_.empty() ? "starting server" : "starting client");
    cm::NodeConfig& node = options_.node;
    if (!stock_.source.empty()) node.source = address_of(stock_.source);
    if (!server_.empty()) node.peer = address_of(server_);
    if (server_.empty() && !node.source && format_.starts_with("gid"))
      node.source = cm::Address::infiniband({});
    return cm::run_datagram(loop, options_, observer());
  }

  cm::Address address_of(const std::string& text) const {
    if (format_.starts_with("gid")) {
      if (const auto gid = cm::Gid::parse(text)) return cm::Address::infiniband(*gid);
    } else if (!format_.starts_with("ip")) {
      return cm::resolve_peer(text, options_.node.source);
    } else if (const auto address = cm::Address::parse(text)) {
      return *address;
    }
    cm::fail(cm::error(cm::cause::bad_argument,
                       fmt::format("\"{}\" is not an address in the format {}.", text, format_),
                       "Write it in numbers, or leave out -f to use a name."));
  }

  static constexpr cm::Duration unset = cm::Duration::min();

  StockDatagramFlags stock_;
  std::string server_;
  std::string format_ = "name";
  std::string port_space_;
};

}  // namespace
}  // namespace tools

int main(int argc, char** argv) {
  return tools::Udaddy().main(argc, argv);
}
