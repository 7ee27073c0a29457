// mckey: does multicast get from a sender to its receivers?
#include <fmt/format.h>

#include "common/options.hpp"
#include "common/stock_options.hpp"
#include "common/test_tool.hpp"
#include "device/interfaces.hpp"
#include "provider/providers.hpp"

namespace tools {
namespace {

class Mckey final : public TestTool {
  Command describe() override {
    cm::NodeConfig& node = options_.node;
    node.port = 7175;
    Command command{
        "mckey",
        "Sends or receives RDMA multicast, and says what arrived.",
        "  mckey -m 239.1.1.1 -b 198.18.0.2                  a receiver\n"
        "  mckey -m 239.1.1.1 -b 198.18.0.1 -s               a sender\n"
        "  mckey -m 239.1.1.1 -b 198.18.0.1 -s --receivers 2 --duration 60 --rate 1000\n"
        "  mckey -P ip -m 239.1.1.1 -b 127.0.0.1             with no RDMA device\n",
        {{"-m", "GROUP", "The IP multicast group", text(group_)},
         {"-M", "MGID", "A raw InfiniBand MGID instead; needs -b", text(mgid_)},
         {"-s", "", "Send (the default is to receive)", flag(sends_)},
         {"-o", "", "Join as a send-only full member", flag(node.send_only)},
         {"-l", "", "Block this QP's own multicast from looping back", flag(node.block_loopback)}}};
    command.add(stock_.options(options_));
    command.add(
        {{"-P,--provider", "NAME", "cma (default) or ip", provider(options_.provider)},
         {"--port", "N", "The UDP port under ip (7175)", number(node.port, 1, 65535)},
         {"--settle", "SECONDS", "A sender's pause between joining and sending (3)",
          seconds(options_.settle)},
         {"--receivers", "N", "Send once N receivers answer, and report on each",
          number(options_.traffic.receivers, 1, 16384)},
         {"--senders", "N", "Senders that a receiver must hear (1)",
          number(options_.traffic.senders, 1, 16384)},
         {"--groups", "N", "Consecutive groups, from the one given (1)", number(options_.groups, 1, 1 << 20)},
         {"--tos", "N", "Traffic class", number(node.path.tos, 0, 255)}});
    command.add(pkey_options(node.pkey));
    command.add(deadline_options(options_.traffic));
    command.add(datagram_options(options_));
    command.add(tuning_options(options_));
    return command;
  }

  void finish_options() override {
    if (group_.empty() == mgid_.empty()) throw UsageError("Give the group with one of -m and -M.");
    if (!mgid_.empty() && stock_.source.empty()) {
      throw UsageError("unmapped multicast address requires binding to source address (-b).");
    }
    if (!sends_ && options_.node.send_only)
      throw UsageError("A send-only member (-o) receives nothing; add -s.");
    if (!sends_ && options_.traffic.receivers > 0) throw UsageError("--receivers is for the sender; add -s.");
    options_.node.role = sends_ ? cm::Role::MulticastSender : cm::Role::MulticastReceiver;
    finish_datagram_options(options_, stock_.size);
    options_.traffic.count_is_given = was_given("-C");
    ignore_unused_options();
  }

  void ignore_unused_options() {
    ignore_unused_datagram_options();
    const bool rdma = cm::abilities_of(options_.provider).rdma;
    const bool settles = options_.settle > cm::Duration::zero();
    if (rdma) ignore({"--port"}, "an RDMA group has no UDP port");
    if (options_.traffic.duration) ignore({"-C"}, "--duration takes its place");
    if (!sends_) {
      ignore({"--rate", "--burst", "-l"}, "it is for the sender, which has -s");
      if (settles) ignore({"--settle"}, "it is for the sender, which has -s");
      ignore({"--sl", "--hop-limit", "--inline", "--tx-depth"},
             "a receiver uses it only to answer a sender, so give it to the sender to test it");
      if (!rdma) ignore({"--batch"}, "a UDP receiver takes what the kernel has");
      return;
    }
    ignore({"--senders"}, "it is for a receiver, which has no -s");
    if (options_.traffic.receivers == 0) {
      ignore({"--wait", "--rx-depth"}, "a sender without --receivers listens for nothing");
    } else if (settles) {
      ignore({"--settle"}, "with --receivers, the sender starts when they have answered");
    }
  }

  cm::RunResult run(cm::EventLoop& loop) override {
    say(sends_ ? "starting client" : "starting server");
    if (!stock_.source.empty()) options_.node.source = cm::resolve_name(stock_.source).front();
    options_.node.groups = {group()};
    cm::TestObserver watcher = observer();
    watcher.node = [this](const cm::PathFacts& facts, bool ready) {
      describe_path(facts);
      if (ready) print_joins(facts.groups);
    };
    return cm::run_multicast(loop, options_, watcher);
  }

  // Each QP has the stock line. But under ip each group has a socket, and thousands are told of together.
  void print_joins(const std::vector<cm::QueueAddress>& groups) {
    constexpr std::size_t most_listed = 16;
    const cm::QueueAddress& joined = groups.front();
    std::size_t more = groups.size() - 1;
    if (options_.groups > most_listed && groups.size() == 1 && joins_++ % options_.groups >= most_listed) {
      if (joins_ % options_.groups != 0) return;
      more = options_.groups - most_listed;
    } else {
      say(fmt::format("joined dgid: {} mlid {:#x} sl {}", joined.gid.text(), joined.lid, joined.sl));
    }
    if (more > 0) say(fmt::format("joined {} more, up to {}", more, groups.back().gid.text()));
  }

  cm::Address group() const {
    if (mgid_.empty()) return cm::resolve_peer(group_, options_.node.source);
    const std::optional<cm::Gid> gid = mgid_ == "0" ? cm::Gid{} : cm::Gid::parse(mgid_);
    if (gid) return cm::Address::infiniband(*gid);
    cm::fail(
        cm::error(cm::cause::bad_argument, fmt::format("\"{}\" is not an MGID.", mgid_),
                  "Write it as an IPv6 address, such as ff12:401b:ffff::1, or give an IP group with -m."));
  }

  StockDatagramFlags stock_;
  std::string group_;
  std::string mgid_;
  bool sends_ = false;
  std::size_t joins_ = 0;
};

}  // namespace
}  // namespace tools

int main(int argc, char** argv) {
  return tools::Mckey().main(argc, argv);
}
