// flood COUNT SIZE: one flood of datagrams over the verbs double, for callgrind to count. The receiver is the
// second thread, and starts once all has been sent.
#include "core/text.hpp"
#include "double/fabric.hpp"
#include "provider/providers.hpp"
#include "traffic/flood_counter.hpp"
#include "traffic/pump_threads.hpp"

namespace {

using namespace cm;

// A flood lasts for a time, and a count of instructions needs a number of messages.
template <class Work>
class Until final : public Task {
 public:
  Until(Work& work, std::function<bool(Channel&)> is_done) : work_(work), is_done_(std::move(is_done)) {}

  Need take_turn(Channel& channel, TimePoint now) override {
    return is_done_(channel) ? Need::nothing() : work_.take_turn(channel, now);
  }
  Totals totals() const override { return {}; }
  void report(const Names& /*names*/, Outcome& /*outcome*/) const override {}

 private:
  Work& work_;
  std::function<bool(Channel&)> is_done_;
};

void run_to_end(EventLoop& loop, Node& node, Task&& task, bool on_new_thread) {
  PumpThreads pump(loop, std::array{Assignment{&node, &task}}, {.spares_home = on_new_thread});
  loop.run_until([&] { return pump.is_done(); });
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const std::uint64_t count = parse_unsigned(argv[1]).value_or(0);
  const auto size = static_cast<std::uint32_t>(parse_unsigned(argv[2]).value_or(0));
  auto devices = verbs_double::soft_roce(2);
  for (auto& device : devices) device.ports[0].active_mtu = IBV_MTU_4096;
  const verbs_double::Fabric fabric(devices);
  EventLoop loop;
  const std::unique_ptr<Provider> provider = make_provider("cma", loop);
  const NodeConfig from{.role = Role::DatagramPort,
                        .source = Address::parse("127.0.0.1"),
                        .queues = {.send_depth = 256, .receive_depth = 0}};
  const NodeConfig to{.role = Role::DatagramPort,
                      .source = Address::parse("127.0.0.2"),
                      .queues = {.send_depth = 1, .receive_depth = 32000}};
  Node outlet(loop, from, provider->create_backend(from));
  Node inbox(loop, to, provider->create_backend(to));
  loop.run_until([&] { return outlet.is_settled() && inbox.is_settled(); });

  const Destination destination =
      outlet.channel()->destination_for({.gid = to.source->gid(), .qpn = inbox.facts().local.qpn}, 0);
  FloodSender sender({.token = 1, .mark = {1, 0}, .size = size, .length = 1h, .destination = destination});
  FloodCounter counter(1, /*gives_credit=*/false);
  counter.expect(1, 1h);
  run_to_end(loop, outlet, Until(sender, [&](Channel& channel) { return channel.sends().posted >= count; }),
             false);
  run_to_end(loop, inbox, Until(counter, [&](Channel&) { return counter.totals().received >= count; }), true);
  return counter.count_from(0).corrupt == 0 ? 0 : 1;
}
