// rc_pingpong: round trips over one reliable connection.
#include <fmt/format.h>

#include "common/options.hpp"
#include "common/test_tool.hpp"
#include "core/mtu.hpp"
#include "device/interfaces.hpp"
#include "report/text.hpp"

namespace tools {
namespace {

class RcPingpong final : public TestTool {
  Command describe() override {
    cm::NodeConfig& node = options_.node;
    cm::Features& features = node.queues.features;
    options_.provider = "scm";
    options_.traffic.size = 4096;
    options_.traffic.count = 1000;
    options_.receive_depth = 500;
    node.port = 18515;
    Command command{
        "rc_pingpong",
        "Measures round trips over an RC connection. Works with ibv_rc_pingpong in either role.",
        "  rc_pingpong                                       a server\n"
        "  rc_pingpong -c node02                             its client, checking every message\n"
        "  rc_pingpong --partition 0x8001 -m 4096 node02     in a partition, at an MTU\n"
        "  rc_pingpong --provider cma node02                 on iWARP\n",
        {{"host", "HOST", "Be the client of HOST (the default is to serve)", text(server_)},
         {"-p,--port", "N", "The server's port (18515)", number(node.port, 0, 65535, Base::C)},
         {"-d,--ib-dev", "DEVICE", "The device (by the route to the peer)", text(node.device)},
         {"-i,--ib-port", "N", "Its port", number(node.device_port, 1, 255, Base::C)},
         {"-s,--size", "BYTES", "Message size (4096)", number(options_.traffic.size, 0, 1U << 31, Base::C)},
         {"-m,--mtu", "BYTES", "Path MTU (the largest that both allow; 1024 with a stock peer)",
          [this](const std::string& text) { read_mtu(text); }},
         {"-r,--rx-depth", "N", "Receives to post (500)",
          number(options_.receive_depth, 1, 1 << 20, Base::C)},
         {"-n,--iters", "N", "Round trips (1000)", number(options_.traffic.count, 1, UINT32_MAX, Base::C)},
         {"-l,--sl", "N", "Service level", number(node.path.sl, 0, 15, Base::C)},
         {"-g,--gid-idx", "INDEX", "GID slot (by the route to the peer)",
          [&node](const std::string& text) {
            if (text != "-1") number(node.gid_index, 0, 255, Base::C)(text);
          }},
         {"-e,--events", "", "Sleep on completion events",
          [this](const std::string&) { options_.tuning.polling = cm::Polling::Sleep; }},
         {"-o,--odp", "", "On-demand paging", flag(features.on_demand_paging)},
         {"-O,--iodp", "", "Implicit on-demand paging", flag(features.implicit_on_demand_paging)},
         {"-P,--prefetch", "", "Prefetch the pages; needs -o or -O", flag(features.prefetch)},
         {"-t,--ts", "", "Completion timestamps", flag(features.timestamps)},
         {"-c,--chk", "", "Check every message", flag(node.plan.check)},
         {"-j,--dm", "", "Keep the buffers in device memory", flag(features.device_memory)},
         {"-N,--new_send", "", "Send with the ibv_wr_* calls", flag(features.new_send_api)},
         {"-U,--allow-cc-unprotected", "", "Not supported: it needs rdma-core 64",
          [](const std::string&) {
            throw UsageError("-U needs rdma-core 64, and cmkit uses only what 44 has.");
          }},
         {"--provider", "NAME", "scm (default), or cma, which iWARP needs", provider(options_.provider)},
         {"--bind", "ADDRESS", "Local address", text(source_)},
         {"--tos", "N", "Traffic class", number(node.path.tos, 0, 255)},
         {"--hop-limit", "N", "Hop limit", number(node.path.hop_limit, 1, 255)}}};
    command.add(pkey_options(node.pkey));
    command.add(deadline_options(options_.traffic));
    command.add(tuning_options(options_));
    return command;
  }

  void read_mtu(const std::string& text) {
    number(options_.node.plan.mtu, 0, UINT32_MAX, Base::C)(text);
    if (!cm::is_rdma_mtu(options_.node.plan.mtu))
      throw UsageError(text + " is not 256, 512, 1024, 2048 or 4096.");
  }

  void finish_options() override {
    cm::Features& features = options_.node.queues.features;
    features.on_demand_paging = features.on_demand_paging || features.implicit_on_demand_paging;
    if (features.prefetch && !features.on_demand_paging)
      throw UsageError("-P prefetches on-demand pages, so it needs -o or -O.");
    if (features.device_memory && features.on_demand_paging)
      throw UsageError("Device memory (-j) cannot be paged on demand.");
    options_.node.role = server_.empty() ? cm::Role::ConnectedServer : cm::Role::ConnectedClient;
    if (!server_.empty()) options_.node.patience = options_.traffic.wait;
    if (options_.tuning.polling != cm::Polling::Sleep)
      ignore({"--events"}, "--poll names another way to wait");
    if (features.device_memory && options_.node.queues.inline_size > 0U)
      ignore({"--inline"}, "a message in device memory (-j) cannot be sent inline");
  }

  cm::RunResult run(cm::EventLoop& loop) override {
    say(fmt::format("starting {}, provider {}", server_.empty() ? "server" : "client", options_.provider));
    cm::NodeConfig& node = options_.node;
    if (!source_.empty()) node.source = cm::resolve_name(source_).front();
    if (!server_.empty()) node.peer = cm::resolve_peer(server_, node.source);
    cm::TestObserver watcher = observer();
    watcher.node = [this](const cm::PathFacts& facts, bool ready) {
      describe_path(facts);
      if (!ready) return;
      print_address("local address: ", facts.local);
      print_address("remote address:", facts.remote);
    };
    result_ = cm::run_ping_pong(loop, options_, watcher);
    return result_.run;
  }

  void print_address(std::string_view label, const cm::QueueAddress& address) {
    console().line(fmt::format("  {} LID {:#06x}, QPN {:#08x}, PSN {:#08x}, GID {}", label, address.lid,
                               address.qpn, address.psn, address.gid.text()));
  }

  int conclude(cm::RunResult& run) override {
    if (result_.elapsed) print_stock_figures(cm::to_seconds(*result_.elapsed));
    if (result_.damaged_page) console().line(fmt::format("invalid data in page {}", *result_.damaged_page));
    for (const cm::Flow& flow : run.flows) say(cm::flow_line(flow));
    if (!run.flows.empty() && run.flows.front().retransmissions) {
      say(fmt::format("retransmissions on this port: {}", *run.flows.front().retransmissions));
    }
    // As in the stock tool, what went wrong is on stderr.
    console().error_lines(cm::findings_text(run.findings, "rc_pingpong: "));
    return run.verdict == cm::Verdict::Pass ? 0 : 1;
  }

  void print_stock_figures(double seconds) {
    const std::uint64_t count = options_.traffic.count;
    const std::uint64_t bytes = 2 * count * options_.traffic.size;
    console().line(fmt::format("{} bytes in {:.2f} seconds = {:.2f} Mbit/sec", bytes, seconds,
                               static_cast<double>(bytes) * 8 / seconds / 1e6));
    console().line(fmt::format("{} iters in {:.2f} seconds = {:.2f} usec/iter", count, seconds,
                               seconds * 1e6 / static_cast<double>(count)));
    const cm::CompletionGaps& gaps = result_.completion_gaps;
    if (gaps.count == 0) return;
    console().line(fmt::format("Max receive completion clock cycles = {}", gaps.most));
    console().line(fmt::format("Min receive completion clock cycles = {}", gaps.least));
    console().line(fmt::format("Average receive completion clock cycles = {:f}",
                               static_cast<double>(gaps.sum) / static_cast<double>(gaps.count)));
  }

  std::string server_;
  std::string source_;
  cm::PingPongResult result_;
};

}  // namespace
}  // namespace tools

int main(int argc, char** argv) {
  return tools::RcPingpong().main(argc, argv);
}
