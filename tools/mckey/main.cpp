// mckey: does multicast get from a sender to its receivers?
#include <fmt/format.h>

#include "common/options.hpp"
#include "common/stock_options.hpp"
#include "common/test_tool.hpp"
#include "device/interfaces.hpp"
#include "provider/providers.hpp"
#include "report/group_text.hpp"
#include "run/group_file.hpp"
#include "run/ignored_options.hpp"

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
        "  mckey -P ip -m 239.1.1.1 -b 127.0.0.1             with no RDMA device\n"
        "  mckey -P ip -m 232.1.1.1 --port 5004 --source 198.18.0.1 -b 198.18.0.2 --feed rtp\n"
        "                                                    listens to someone else's feed\n",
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
         {.names = "--groups",
          .value_name = "N",
          .help = "Consecutive groups, from the one given (1)",
          .read = number(options_.groups, 1, 1 << 20),
          .keeps_prefixes = true},
         {"--group-list", "FILE", "In place of -m: GROUP[:PORT] [SOURCE], one a line", text(group_list_)},
         {.names = "--source",
          .value_name = "ADDRESS",
          .help = "Join for this sender alone; may be repeated",
          .read = [this](const std::string& name) { sources_.push_back(name); },
          .repeats = true},
         {"--tos", "N", "Traffic class", number(node.path.tos, 0, 255)}});
    command.add(feed_options());
    command.add(pkey_options(node.pkey));
    command.add(deadline_options(options_.traffic));
    command.add(datagram_options(options_));
    command.add(tuning_options(options_));
    return command;
  }

  std::vector<Option> feed_options() {
    const auto read_format = [this](const std::string& text) {
      feed_.plan.format = as_usage([&] { return cm::parse_feed_format(text); });
    };
    return {{"--feed", "FORMAT",
             "Only listen, to someone else's feed: raw, rtp, or its sequence number as OFFSET:BYTES[:le]",
             read_format},
            {"--max-gap", "SECONDS", "With --feed: the longest silence that passes (1)",
             seconds(feed_.plan.max_gap, 0.0001)},
            {"--b-feed", "GROUP", "With --feed: its B copy, as a line of a group list or as @FILE",
             text(b_feed_)},
            {"--b-bind", "ADDRESS", "The local address for the B copy (that of -b)", text(b_bind_)}};
  }

  bool listens() const { return was_given("--feed"); }

  void finish_options() override {
    if (group_list_.empty() && group_.empty() == mgid_.empty())
      throw UsageError("Give the group with one of -m and -M.");
    if (!group_list_.empty() && (!group_.empty() || !mgid_.empty() || was_given("--groups")))
      throw UsageError("--group-list takes the place of -m, -M and --groups.");
    if (!mgid_.empty() && !sources_.empty()) throw UsageError("--source is for IP groups; give one with -m.");
    if (listens()) finish_feed_options();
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

  void finish_feed_options() {
    if (sends_) throw UsageError("--feed only listens; leave out -s.");
    if (!b_feed_.empty() && !feed_.plan.format.is_numbered())
      throw UsageError("Copies are compared by their sequence numbers: give --feed rtp or OFFSET:BYTES.");
    cm::TrafficPlan& traffic = options_.traffic;
    feed_.plan.duration = traffic.duration.value_or(feed_.plan.duration);
    if (was_given("--wait")) feed_.plan.wait = traffic.wait;
    if (was_given("--timeout") && !feed_.plan.max_gap) feed_.plan.max_gap = traffic.timeout;
    ignore({"-c", "-C", "-S", "--sweep", "--senders", "--tos"},
           "--feed takes whatever arrives, on one QP or socket");
    ignore({"--rate", "--burst", "-l", "--settle", "--sl", "--hop-limit", "--inline", "--tx-depth"},
           "--feed sends nothing");
    if (!feed_.plan.format.is_numbered())
      ignore({"--max-loss"}, "--feed raw has no numbers that would show a loss");
    if (b_feed_.empty()) ignore({"--b-bind"}, "it is for --b-feed");
    traffic = {.receivers = traffic.receivers, .timeout = traffic.timeout};
    stock_.size.reset();
  }

  void ignore_unused_options() {
    if (!listens()) ignore({"--max-gap", "--b-feed", "--b-bind"}, "it is for --feed");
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
    if (!sources_.empty()) ignore({"--source"}, "it is for a receiver; -b chooses a sender's address");
    sources_.clear();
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
    choose_groups();
    cm::TestObserver watcher = observer();
    watcher.node = [this](const cm::PathFacts& facts, bool ready) {
      describe_path(facts);
      if (ready) print_joins(facts);
    };
    return listens() ? cm::run_feed(loop, options_, feed_, watcher)
                     : cm::run_multicast(loop, options_, watcher);
  }

  void choose_groups() {
    if (!group_list_.empty()) {
      options_.listed = cm::read_group_list(group_list_);
      options_.groups = static_cast<std::uint32_t>(options_.listed.size());
    }
    options_.node.groups = {options_.listed.empty() ? group() : options_.listed.front().group};
    for (const std::string& name : sources_)
      options_.sources.push_back(cm::resolve_peer(name, options_.node.groups.front()));
    const auto all_have = [&](auto member) {
      return !options_.listed.empty() &&
             std::ranges::all_of(options_.listed,
                                 [&](const cm::ListedGroup& entry) { return (entry.*member).has_value(); });
    };
    if (all_have(&cm::ListedGroup::port)) ignore({"--port"}, "each line of the list has a port of its own");
    if (all_have(&cm::ListedGroup::source))
      ignore({"--source"}, "each line of the list has a source of its own");
    if (cm::abilities_of(options_.provider).rdma &&
        std::ranges::any_of(options_.listed,
                            [](const cm::ListedGroup& entry) { return entry.port.has_value(); }))
      warn_of_usage(cm::ignored_option("A port in the list", "an RDMA group has no UDP port"));
    if (!listens() || b_feed_.empty()) return;
    feed_.b_copies =
        b_feed_.starts_with('@') ? cm::read_group_list(b_feed_.substr(1)) : cm::parse_group_line(b_feed_);
    if (!b_bind_.empty()) feed_.b_interface = cm::resolve_name(b_bind_).front();
  }

  void print_flows(const cm::RunResult& result) override {
    if (!listens()) return TestTool::print_flows(result);
    console().lines(cm::feed_text(result.flows, result.feed_pairs, result.findings));
    if (result.flows.size() > 1) say(cm::total_line(result.flows));
  }

  // Each QP has the stock line. Under ip each group's socket has it, up to a number.
  void print_joins(const cm::PathFacts& facts) {
    const std::span<const cm::QueueAddress> groups = facts.groups;
    const bool is_qp = facts.port->transport != cm::Transport::Ip;
    const std::size_t lines = is_qp ? 1 : std::min(groups.size(), cm::most_rows_of_groups);
    for (const cm::QueueAddress& joined : groups.first(lines))
      say(fmt::format("joined dgid: {} mlid {:#x} sl {}", joined.gid.text(), joined.lid, joined.sl));
    if (groups.size() > lines)
      say(fmt::format("joined {} more, up to {}", groups.size() - lines, groups.back().gid.text()));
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
  std::string group_list_;
  std::vector<std::string> sources_;
  cm::FeedOptions feed_;
  std::string b_feed_;
  std::string b_bind_;
  bool sends_ = false;
};

}  // namespace
}  // namespace tools

int main(int argc, char** argv) {
  return tools::Mckey().main(argc, argv);
}
