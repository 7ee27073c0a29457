// cm::Group as a program uses it, over UDP on loopback and over the verbs double.
#include <cm/group.hpp>

#include <asio/bind_executor.hpp>
#include <asio/co_spawn.hpp>
#include <asio/detached.hpp>
#include <asio/post.hpp>
#include <asio/use_awaitable.hpp>
#include <asio/use_future.hpp>
#include <cstring>

#include "api/outcome.hpp"
#include "node/node.hpp"
#include "provider/providers.hpp"

namespace cm::bench::group_test {
namespace {

class GroupBench : public testing::Test {
 protected:
  explicit GroupBench(const std::string& provider = "cma")
      : fabric(provider == "ip" ? Devices() : soft_roce(2)),  // The double's interfaces would hide loopback.
        options{.group = "239.1.1.1",
                .source = provider == "ip" ? "127.0.0.1" : "127.0.0.2",
                .provider = provider,
                .port = port_.number},
        provider_(make_provider(provider, loop_)) {}

  void send(const std::string& text) {
    if (!sender_) {
      const NodeConfig config = config_for(multicast, Role::MulticastSender, options.port);
      sender_.emplace(loop_, config, provider_->create_backend(config));
      loop_.run_until([&] { return sender_->is_settled(); });
    }
    Channel* channel = sender_->channel();
    ASSERT_NE(channel, nullptr);
    const auto size = static_cast<std::uint32_t>(text.size());
    channel->confirm();
    std::memcpy(channel->reserve(1, size).first, text.data(), size);
    channel->send(1, size, 0);
  }
  Completed<JoinResult> join() {
    Completed<JoinResult> joined;
    group->async_join(options, joined.handler());
    joined.await(context);
    return joined;
  }
  Completed<Batch> receive() {
    Completed<Batch> received;
    group->async_receive(received.handler());
    received.await(context);
    return received;
  }
  /// True if the context then has no work left.
  bool settle() {
    context.restart();
    context.poll();
    return context.stopped();
  }

  ReservedPort port_;
  CheckedFabric fabric;
  JoinOptions options;
  asio::io_context context;
  std::optional<Group> group{context};

 private:
  EventLoop loop_;
  std::unique_ptr<Provider> provider_;
  std::optional<Node> sender_;
};

class AnyGroup : public GroupBench, public testing::WithParamInterface<std::string> {
 protected:
  AnyGroup() : GroupBench(GetParam()) {}
};
INSTANTIATE_TEST_SUITE_P(Api, AnyGroup, testing::Values("cma", "ip"),
                         [](const auto& provider) { return provider.param; });

TEST_P(AnyGroup, BatchesKeepTheirBytesAndNameTheSender) {
  options.queue_depth = 8;
  const Completed<JoinResult> joined = join();
  ASSERT_EQ(joined.error, success);
  EXPECT_EQ(joined.result.device, GetParam() == "ip" ? "lo" : "dev1");
  std::vector<Completed<Batch>> batches(40);
  for (std::size_t at = 0; at < batches.size(); ++at) {
    group->async_receive(batches[at].handler());
    if (at % 2 == 0) settle();  // So that it has to be woken.
    send("message " + std::to_string(at));
    ASSERT_EQ(batches[at].await(context), success);
  }
  group->close();
  EXPECT_TRUE(settle());
  for (std::size_t at = 0; at < batches.size(); ++at) {
    ASSERT_EQ(batches[at].result.datagrams.size(), 1U);
    EXPECT_EQ(text_of(batches[at].result.datagrams[0].bytes), "message " + std::to_string(at));
    EXPECT_EQ(batches[at].result.datagrams[0].sender, "127.0.0.1");
  }
}

TEST_P(AnyGroup, WorksInACoroutine) {
  std::string heard;
  const auto listen = [&]() -> asio::awaitable<void> {
    Group own(context);
    co_await own.async_join(options, asio::use_awaitable);
    send("one");
    send("two");
    while (heard.size() < 6) {
      const Batch batch = co_await own.async_receive(asio::use_awaitable);
      for (const Datagram& datagram : batch.datagrams) heard += text_of(datagram.bytes);
    }
  };
  asio::co_spawn(context, listen(), asio::detached);
  context.run();
  EXPECT_EQ(heard, "onetwo");
}

TEST_P(AnyGroup, CancelledReceiveKeepsTheMembership) {
  ASSERT_EQ(join().error, success);
  for (const bool by_slot : {true, false}) {
    Completed<Batch> waiting;
    group->async_receive(waiting.handler());
    EXPECT_EQ(receive().error, make_error_code(std::errc::operation_in_progress));
    by_slot ? waiting.signal->emit(asio::cancellation_type::total) : group->cancel();
    EXPECT_FALSE(waiting.error);
    EXPECT_EQ(waiting.await(context), aborted);
    EXPECT_FALSE(waiting.signal->slot().has_handler());
    send("later");
    EXPECT_EQ(text_of(receive().result.datagrams.at(0).bytes), "later");
  }
}

TEST_P(AnyGroup, DestroyingItAbortsWhatIsPending) {
  ASSERT_EQ(join().error, success);
  Completed<Batch> waiting;
  group->async_receive(waiting.handler());
  EXPECT_FALSE(settle());
  group.reset();
  EXPECT_FALSE(waiting.error);
  EXPECT_TRUE(settle());
  EXPECT_EQ(waiting.error, aborted);
}

TEST_P(AnyGroup, DestroyedContextFreesACoroutineThatOwnsItsGroup) {
  const auto frame = std::make_shared<bool>(false);
  const auto listen = [&](Group own, std::shared_ptr<bool> joined) -> asio::awaitable<void> {
    co_await own.async_join(options, asio::use_awaitable);
    *joined = true;
    co_await own.async_receive(asio::use_awaitable);
  };
  {
    asio::io_context doomed;
    asio::co_spawn(doomed, listen(Group(doomed), frame), asio::detached);
    while (!*frame && doomed.run_one() > 0) {
    }
    doomed.poll();
    EXPECT_EQ(frame.use_count(), 2);
  }
  EXPECT_EQ(frame.use_count(), 1);
}

TEST_P(AnyGroup, CallsOutOfOrderFailAndItCanJoinAgain) {
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(receive().error, make_error_code(std::errc::not_connected));
    EXPECT_EQ(join().error, success);
    EXPECT_EQ(join().error, make_error_code(std::errc::already_connected));
    group->close();
  }
}

using VerbsGroup = GroupBench;

TEST_F(VerbsGroup, BadOptionsAreRefusedAfterTheCallHasReturned) {
  const JoinOptions cases[] = {{},
                               {.group = "127.0.0.1"},
                               {.group = "239.1.1.1", .source = "localhost"},
                               {.group = "239.1.1.1", .source = "::1"},
                               {.group = "239.1.1.1", .provider = "udp"},
                               {.group = "239.1.1.1", .port = 0},
                               {.group = "239.1.1.1", .partition = 0x8000},
                               {.group = "239.1.1.1", .queue_depth = 0},
                               {.group = "239.1.1.1", .timeout = std::chrono::milliseconds::max()},
                               {.group = "239.1.1.1", .wait_limit = -1ms},
                               {.group = "239.1.1.1", .groups = {"239.1.1.1"}},
                               {.group = "239.1.1.1", .groups = {"ff15::1"}},
                               {.group = "232.1.1.1", .provider = "ip", .senders = {"239.1.1.1"}}};
  for (const JoinOptions& bad : cases) {
    Completed<JoinResult> joined;
    asio::post(context, [&] {
      group->async_join(bad, joined.handler());
      EXPECT_FALSE(joined.error);
    });
    EXPECT_EQ(joined.await(context), std::errc::invalid_argument);
    EXPECT_EQ(causes_of(joined.result.findings), "bad_argument");
  }
}

TEST_F(VerbsGroup, FailedJoinSaysWhyAndLeavesNoWork) {
  fabric.silence(CmStep::Join);
  options.timeout = 300ms;
  const Completed<JoinResult> joined = join();
  EXPECT_EQ(joined.error, make_error_code(std::errc::network_down));
  EXPECT_EQ(joined.result.findings.at(0).cause, "no_subnet_manager");
  EXPECT_TRUE(settle());
}

TEST_F(VerbsGroup, CancelledJoinLeavesNothing) {
  fabric.silence(CmStep::Join);
  const auto before = fabric.live_objects();
  Completed<JoinResult> joined;
  group->async_join(options, joined.handler());
  EXPECT_FALSE(settle());
  EXPECT_NE(fabric.live_objects(), before);
  joined.signal->emit(asio::cancellation_type::terminal);
  EXPECT_EQ(joined.await(context), aborted);
  EXPECT_EQ(fabric.live_objects(), before);
}

TEST_F(VerbsGroup, RejoinsAndSaysSoOnce) {
  ASSERT_EQ(join().error, success);
  Completed<Batch> waiting;
  group->async_receive(waiting.handler());
  settle();
  fabric.lose_memberships("dev1");
  settle();
  send("after");
  ASSERT_EQ(waiting.await(context), success);
  EXPECT_EQ(causes_of(waiting.result.findings, Severity::Warning), "outage");
  send("again");
  EXPECT_EQ(receive().result.findings, Findings());
}

TEST_F(VerbsGroup, ReceivesAgainAfterItsQueueBroke) {
  ASSERT_EQ(join().error, success);
  send("before");
  ASSERT_EQ(receive().error, success);
  fabric.fail_call("ibv_post_recv", 1, EIO);
  Completed<Batch> waiting;
  group->async_receive(waiting.handler());
  settle();
  send("after");
  ASSERT_EQ(waiting.await(context), success);
  EXPECT_EQ(causes_of(waiting.result.findings, Severity::Warning), "system_error");
}

TEST_F(VerbsGroup, RemovedDeviceFailsEveryReceive) {
  ASSERT_EQ(join().error, success);
  fabric.remove_device("dev1");
  for (int round = 0; round < 2; ++round) {
    const Completed<Batch> received = receive();
    EXPECT_EQ(received.error, make_error_code(std::errc::no_such_device));
    EXPECT_EQ(causes_of(received.result.findings), "device_removed");
  }
}

TEST_F(VerbsGroup, FullQueueIsAnOverrun) {
  options.queue_depth = 8;
  ASSERT_EQ(join().error, success);
  send("alone");
  EXPECT_FALSE(receive().result.overrun);
  for (int sent = 0; sent < 20; ++sent) send("flood");
  EXPECT_TRUE(receive().result.overrun);
}

using GroupThreads = GroupBench;

TEST_F(GroupThreads, FuturesAndOtherExecutorsWorkFromAnotherThread) {
  auto work = asio::make_work_guard(context);
  const std::jthread running([&] { context.run(); });
  EXPECT_EQ(group->async_join(options, asio::use_future).get().device, "dev1");
  std::future<Batch> batch = group->async_receive(asio::use_future);
  send("future");
  EXPECT_EQ(text_of(batch.get().datagrams.at(0).bytes), "future");

  asio::io_context other;
  std::thread::id called_on;
  group->async_receive(asio::bind_executor(other, [&](std::error_code error, const Batch&) {
    EXPECT_EQ(error, aborted);
    called_on = std::this_thread::get_id();
  }));
  group.reset();
  other.run();
  EXPECT_EQ(called_on, std::this_thread::get_id());
  work.reset();
}

}  // namespace
}  // namespace cm::bench::group_test
