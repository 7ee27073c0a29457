#include "provider/queue_layout.hpp"

#include <gtest/gtest.h>

#include <random>

#include "node_samples.hpp"

namespace cm::samples::queue_layout_test {
namespace {

class Queues : public testing::Test {
 protected:
  QueueLayout plan(std::optional<std::uint64_t> lockable = {}) { return plan_queues(config, port, lockable); }

  NodeConfig config = config_for(Role::MulticastReceiver);
  Port port = roce_port();
};

TEST_F(Queues, AreAsDeepAsAskedWithinTheDevicesLimit) {
  config.queues = {.send_depth = 100, .receive_depth = 300};
  EXPECT_EQ(plan().send_depth, 100U);
  EXPECT_EQ(plan().receive_depth, 300U);
  config.queues = {.send_depth = 0, .receive_depth = 1'000'000};
  EXPECT_EQ(plan().send_depth, 1U);
  EXPECT_EQ(plan().receive_depth, port.limits.queue_depth);
}

TEST_F(Queues, AnOversizeDatagramSpillsOrGetsAWholePacketsRoom) {
  config.queues.buffer_size = 100;
  EXPECT_EQ(plan().buffer_size, 100U);
  EXPECT_EQ(plan().header_size, 40U);
  EXPECT_EQ(plan().spill_size, 4096U - 100);
  port.limits.scatter_entries = 1;
  EXPECT_EQ(plan().buffer_size, 1024U);
  EXPECT_EQ(plan().spill_size, 0U);
}

TEST_F(Queues, AConnectionsReceivesShareOneBuffer) {
  config = config_for(Role::ConnectedServer);
  config.queues = {.send_depth = 1, .receive_depth = 500, .buffer_size = 1 << 20};
  const QueueLayout layout = plan(64 << 10);
  EXPECT_EQ(layout.receive_depth, 500U);
  EXPECT_EQ(layout.receive_offset(499), layout.receive_offset(0));
  EXPECT_EQ(layout.bytes(), 2U << 20);
}

TEST_F(Queues, ASmallMemlockLimitCostsSendsBeforeReceives) {
  config.queues.buffer_size = 100;
  const QueueLayout layout = plan(64 << 10);
  EXPECT_LE(layout.bytes(), 48U << 10);
  EXPECT_GE(layout.receive_depth, 128U);
  EXPECT_LE(layout.send_depth, layout.receive_depth / 3);
}

TEST_F(Queues, HoldTheBurstThatStockWouldBeforeTheyKeepRoomToSpill) {
  config.plan.count = 10;
  config.queues = {.buffer_size = 100, .sharers = 16};
  const QueueLayout layout = plan(64 << 10);
  EXPECT_GE(layout.receive_depth, 10U);
  EXPECT_LE(layout.bytes(), 4096U);
  EXPECT_EQ(layout.spill_size, 1024U - 100);
}

TEST_F(Queues, FitTheirShareAndNeverOverlap) {
  std::mt19937 random(1);
  const auto up_to = [&](std::uint32_t most) { return static_cast<std::uint32_t>(1 + random() % most); };
  for (int round = 0; round < 2000; ++round) {
    SCOPED_TRACE(round);
    port.active_mtu = 128U << up_to(5);
    config.queues = {.send_depth = up_to(20000),
                     .receive_depth = up_to(20000),
                     .buffer_size = up_to(4096),
                     .sharers = up_to(16)};
    const std::uint64_t lockable = std::uint64_t{1} << up_to(34);
    const QueueLayout layout = plan(lockable);
    ASSERT_TRUE(layout.send_depth >= 1 && layout.receive_depth >= 1);
    const std::uint64_t share = std::min<std::uint64_t>(lockable, 512 << 20) / config.queues.sharers;
    const bool is_smallest = layout.send_depth == 1 && layout.receive_depth == 1;
    ASSERT_TRUE(is_smallest || layout.bytes() <= std::max<std::uint64_t>(share, 4096));

    const std::size_t receive_size = grh_size + layout.buffer_size;
    ASSERT_GE(layout.send_stride(), layout.buffer_size);
    ASSERT_GE(layout.receive_offset(0), layout.send_depth * layout.send_stride());
    ASSERT_GE(layout.receive_offset(1), layout.receive_offset(0) + receive_size);
    ASSERT_GE(layout.spill_offset(), layout.receive_offset(layout.receive_depth - 1) + receive_size);
    ASSERT_EQ(layout.receive_offset(1) % 64, 0U);
  }
}

}  // namespace
}  // namespace cm::samples::queue_layout_test
