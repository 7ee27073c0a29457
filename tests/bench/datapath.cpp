// datapath COUNT SIZE: a whole multicast run over the verbs double, for callgrind to count.
// The receiver is the second thread. It starts once all has been sent, so that every run is batched alike.
#include <future>

#include "core/text.hpp"
#include "double/fabric.hpp"
#include "run/test.hpp"

int main(int argc, char** argv) {
  using namespace cm;
  const std::optional<std::uint64_t> count = argc == 3 ? parse_unsigned(argv[1]) : std::nullopt;
  if (!count) return 2;
  const auto size = static_cast<std::uint32_t>(parse_unsigned(argv[2]).value_or(0));
  auto devices = verbs_double::soft_roce(2);
  for (auto& device : devices) device.ports[0].active_mtu = IBV_MTU_4096;
  const verbs_double::Fabric fabric(devices);
  const auto run_as = [&](Role role, const char* source, const TestObserver& observer) {
    EventLoop loop;
    TestOptions options{
        .node = {.role = role, .source = Address::parse(source), .groups = {*Address::parse("239.1.1.1")}},
        .traffic = {.size = size, .count = *count, .wait = 0s, .timeout = 600s},
        .receive_depth = 32000,
        .settle = 0s};
    return run_multicast(loop, options, observer).verdict == Verdict::Pass;
  };
  std::promise<void> joined;
  std::promise<void> sent;
  const auto hold_back = [&](Stage stage) {
    if (stage != Stage::Receiving) return;
    joined.set_value();
    sent.get_future().wait();
  };
  auto received =
      std::async(std::launch::async, run_as, Role::MulticastReceiver, "127.0.0.2", TestObserver{hold_back});
  joined.get_future().wait();
  const bool all_sent = run_as(Role::MulticastSender, "127.0.0.1", {});
  sent.set_value();
  return received.get() && all_sent ? 0 : 1;
}
