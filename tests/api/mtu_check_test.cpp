// cm::async_check_mtu with two hosts in one process.
#include <cm/mtu_check.hpp>

#include <asio/co_spawn.hpp>
#include <asio/thread_pool.hpp>
#include <asio/use_awaitable.hpp>
#include <asio/use_future.hpp>

#include "api/outcome.hpp"

namespace cm::bench::mtu_check_test {
namespace {

class MtuThreads : public testing::Test {
 protected:
  // The leader comes first, on the address whose port is reserved.
  MtuOptions options_for(const char* self, const char* provider = "cma") const {
    return {.hosts = "127.0.0.2,127.0.0.1", .self = self, .provider = provider, .port = port.number};
  }
  void check_both() {
    async_check_mtu(context, options_for("127.0.0.2"), leader.handler());
    async_check_mtu(context.get_executor(), options_for("127.0.0.1"), member.handler());
    context.run();
    EXPECT_EQ(leader.error, success);
    EXPECT_EQ(member.error, success);
  }

  ReservedPort port;
  asio::io_context context;
  Completed<MtuResult> leader;
  Completed<MtuResult> member;
};

std::string paths_of(const MtuResult& result) {
  std::string text;
  for (const PathMtu& path : result.paths)
    text += path.from + ">" + path.to + "=" + std::to_string(path.mtu) + " ";
  return text;
}

TEST_F(MtuThreads, LeaderGetsTheShortPathAndMemberTheVerdict) {
  CheckedFabric fabric(soft_roce(2));
  fabric.on_packet([](const verbs_double::Packet& packet) {
    return packet.destination_device == "dev0" && packet.bytes.size() > 700 ? Fate::Drop : Fate::Deliver;
  });
  check_both();
  EXPECT_TRUE(leader.result.is_leader);
  EXPECT_FALSE(leader.result.passed);
  EXPECT_EQ(causes_of(leader.result.findings), "path_mtu");
  EXPECT_EQ(paths_of(leader.result), "127.0.0.2>127.0.0.1=700 127.0.0.1>127.0.0.2=4096 ");
  EXPECT_FALSE(member.result.is_leader);
  EXPECT_FALSE(member.result.passed);
  EXPECT_EQ(member.result.leader, "127.0.0.2");
  EXPECT_EQ(paths_of(member.result), "");
}

TEST_F(MtuThreads, PassesInACoroutineAndAFutureOnAPool) {
  asio::thread_pool pool(2);
  const auto lead = [](asio::any_io_executor executor, MtuOptions options) -> asio::awaitable<MtuResult> {
    co_return co_await async_check_mtu(executor, options, asio::use_awaitable);
  };
  auto led =
      asio::co_spawn(pool, lead(pool.get_executor(), options_for("127.0.0.2", "ip")), asio::use_future);
  EXPECT_TRUE(
      async_check_mtu(pool.get_executor(), options_for("127.0.0.1", "ip"), asio::use_future).get().passed);
  const MtuResult result = led.get();
  EXPECT_TRUE(result.passed);
  EXPECT_EQ(result.paths.size(), 2U);
  pool.join();
}

TEST_F(MtuThreads, CancelEndsAWaitForHostsThatNeverCome) {
  for (const char* self : {"127.0.0.2", "127.0.0.1"}) {
    MtuOptions options = options_for(self);
    options.wait = 0ms;
    Completed<MtuResult> checked;
    async_check_mtu(context, options, checked.handler());
    checked.signal->emit(
        asio::cancellation_type::total);  // The other hosts would notice, so it cannot be honoured.
    context.restart();
    context.run_for(100ms);
    EXPECT_FALSE(checked.error);
    checked.signal->emit(asio::cancellation_type::terminal);
    EXPECT_EQ(checked.await(context), aborted) << self;
  }
}

TEST_F(MtuThreads, DestroyedContextStopsTheCheckAndDropsItsHandler) {
  MtuOptions options = options_for("127.0.0.2");
  options.wait = 0ms;
  const auto held = std::make_shared<int>();
  {
    asio::io_context doomed;
    async_check_mtu(doomed, options, [held](std::error_code, const MtuResult&) { ADD_FAILURE(); });
    doomed.run_for(50ms);
    EXPECT_EQ(held.use_count(), 2);
  }
  EXPECT_EQ(held.use_count(), 1);
}

TEST_F(MtuThreads, BadOptionsAreAnErrorWithAFinding) {
  const char* const hosts = "127.0.0.2,127.0.0.1";
  const MtuOptions cases[] = {{},
                              {.hosts = "127.0.0.1"},
                              {.hosts = hosts, .self = "127.0.0.3"},
                              {.hosts = hosts, .self = "127.0.0.1", .provider = "udp"},
                              {.hosts = hosts, .self = "127.0.0.1", .expected_mtu = 0},
                              {.hosts = hosts, .self = "127.0.0.1", .wait = -1ms},
                              {.hosts = hosts, .self = "127.0.0.1", .timeout = 0ms}};
  for (const MtuOptions& bad : cases) {
    Completed<MtuResult> checked;
    async_check_mtu(context, bad, checked.handler());
    EXPECT_EQ(checked.await(context), std::errc::invalid_argument);
    EXPECT_EQ(causes_of(checked.result.findings), "bad_argument");
  }
}

}  // namespace
}  // namespace cm::bench::mtu_check_test
