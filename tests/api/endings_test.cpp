// Each operation of each kind of socket, ended in each way while it is pending.
#include <asio/post.hpp>
#include <asio/use_future.hpp>

#include "api/socket_pair.hpp"

namespace cm::bench::endings_test {
namespace {

enum class Waiter { Receive, Borrow, Send, Reserve, Flush };
enum class Ending { Slot, Cancel, Close, Destruction, Timeout, Removal };

constexpr Waiter all_waiters[] = {Waiter::Receive, Waiter::Borrow, Waiter::Send, Waiter::Reserve,
                                  Waiter::Flush};
constexpr std::byte one_byte[1] = {};

// Whichever of them is started.
struct Waited {
  void start(AnySocket& socket, Waiter waiter) {
    // Sending waits behind slots that are lent.
    if (waiter >= Waiter::Send) {
      ASSERT_EQ(socket->try_reserve(1, 1).count, 1U);
    }
    switch (waiter) {
      case Waiter::Receive: return socket->async_receive(done.handler_for<Batch>());
      case Waiter::Borrow: return socket->async_borrow(done.handler_for<BorrowedBatch>());
      case Waiter::Send: return socket->async_send(one_byte, done.handler());
      case Waiter::Reserve: return socket->async_reserve(1, 1, done.handler_for<SendSlots>());
      case Waiter::Flush: return socket->async_flush(done.handler());
    }
  }
  Completed<SendResult> done;
};

// Returns the error that is due.
template <class Result>
std::error_code bring_about(Ending ending, SocketPair& pair, AnySocket& socket, Completed<Result>& pending) {
  switch (ending) {
    case Ending::Slot: pending.signal->emit(asio::cancellation_type::total); break;
    case Ending::Cancel: socket->cancel(); break;
    case Ending::Close: socket->close(); break;
    case Ending::Destruction: socket.destroy(); break;
    case Ending::Timeout: return timed_out;
    case Ending::Removal:
      pair.fabric.remove_device("dev0");
      // Without the connection manager, only verbs tells of it.
      if (!abilities_of(pair.kind.provider).connection_manager)
        pair.fabric.post_async_event("dev0", IBV_EVENT_DEVICE_FATAL);
      return make_error_code(std::errc::no_such_device);
  }
  EXPECT_FALSE(pending.error) << "it completed within the call";
  return aborted;
}

TEST(Endings, OfEachTransfer) {
  for (const SocketKind& kind : kinds_of({group_kinds, ud_kinds, rc_kinds})) {
    for (const Ending ending : {Ending::Slot, Ending::Cancel, Ending::Close, Ending::Destruction,
                                Ending::Timeout, Ending::Removal}) {
      if (ending == Ending::Removal && !abilities_of(kind.provider).rdma) continue;
      for (const Waiter waiter : all_waiters) {
        SCOPED_TRACE(testing::Message() << "ending " << int(ending) << ", waiter " << int(waiter));
        SocketPair pair(kind);
        if (ending == Ending::Timeout) pair.client.wait_limit = pair.sender.wait_limit = 5ms;
        pair.open();
        Waited waited;
        waited.start(pair.near, waiter);
        if (ending != Ending::Timeout) pair.settle();
        ASSERT_FALSE(waited.done.error);
        const std::error_code due = bring_about(ending, pair, pair.near, waited.done);
        EXPECT_EQ(waited.done.await(pair.context), due);
        EXPECT_EQ(causes_of(waited.done.result.findings), ending == Ending::Removal ? "device_removed" : "");
        if (ending != Ending::Destruction) pair.near->commit(0);
        if (ending == Ending::Slot || ending == Ending::Cancel || ending == Ending::Timeout) {
          // It is still open, and the send that ended did not leave.
          EXPECT_EQ(pair.send(pair.near, "after").error, success);
          EXPECT_EQ(pair.text_at(pair.far, 5), "after");
        }
        pair.near.destroy();
        pair.far.destroy();
        EXPECT_TRUE(pair.settle());
      }
    }
  }
}

TEST(Endings, OfEachOpening) {
  for (const SocketKind& kind : kinds_of({std::span(group_kinds, 1), ud_kinds, rc_kinds})) {
    for (const Ending ending :
         {Ending::Slot, Ending::Cancel, Ending::Close, Ending::Destruction, Ending::Timeout}) {
      for (const bool is_near : {true, false}) {
        SCOPED_TRACE(testing::Message() << "ending " << int(ending) << (is_near ? ", near" : ", far"));
        SocketPair pair(kind);
        // Nobody accepts the client, or calls the server, or answers the join.
        pair.fabric.silence(CmStep::Join);
        if (ending == Ending::Timeout)
          pair.client.timeout = pair.sender.timeout = pair.member.timeout = pair.server.wait_limit = 300ms;
        if (kind.service) {
          ASSERT_EQ(pair.listen(), success);
        }
        AnySocket& socket = is_near ? pair.near : pair.far;
        Completed<OpenResult> opened;
        Completed<Batch> received;
        is_near ? pair.start_near(opened) : pair.start_far(opened);
        socket->async_receive(received.handler());
        if (ending != Ending::Timeout) pair.settle();
        std::error_code due = bring_about(ending, pair, socket, opened);
        if (ending == Ending::Timeout && !kind.service) due = make_error_code(std::errc::network_down);
        EXPECT_EQ(opened.await(pair.context), due);
        EXPECT_NE(received.await(pair.context), success);
        pair.ud_listener.reset();
        pair.rc_listener.reset();
        EXPECT_TRUE(pair.settle());
        EXPECT_EQ(pair.fabric.live_objects().size(), 0U);
      }
    }
  }
}

TEST(Endings, ListenerThatGoesEndsItsAccepts) {
  for (const bool removed : {false, true}) {
    SocketPair pair(rc_kinds[0]);
    Completed<OpenResult> early;
    pair.start_far(early);
    EXPECT_EQ(early.await(pair.context), std::errc::not_connected);
    ASSERT_EQ(pair.listen(), success);
    EXPECT_EQ(pair.listen(), std::errc::already_connected);
    Completed<OpenResult> accepted;
    pair.start_far(accepted);
    pair.settle();
    removed ? pair.fabric.remove_device("dev1") : pair.rc_listener.reset();
    EXPECT_EQ(accepted.await(pair.context), removed ? make_error_code(std::errc::no_such_device) : aborted);
    EXPECT_TRUE(pair.settle());
  }
}

TEST(Endings, BuffersOfASocketThatHasGoneAreNotHandedOut) {
  SocketPair pair(rc_kinds[0]);
  pair.open();
  ASSERT_EQ(pair.send(pair.near, "waiting").error, success);
  Completed<BorrowedBatch> borrowed;
  Completed<SendSlots> reserved;
  pair.far->async_borrow(borrowed.handler());
  pair.far->async_reserve(1, 1, reserved.handler());
  pair.far.destroy();
  EXPECT_EQ(borrowed.await(pair.context), aborted);
  EXPECT_EQ(reserved.await(pair.context), aborted);
  EXPECT_EQ(borrowed.result.messages.size() + reserved.result.count, 0U);
}

TEST(Endings, ClientThatGaveUpIsNotAccepted) {
  for (const SocketKind& kind : {rc_kinds[0], ud_kinds[0]}) {
    SocketPair pair(kind);
    // An RC client says that it has left. A UD call only grows old.
    if (kind.service == Service::Ud) pair.server.timeout = 20ms;
    pair.server.wait_limit = 20ms;
    ASSERT_EQ(pair.listen(), success);
    pair.start_near(pair.near_opened);
    pair.settle();
    pair.near->close();
    pair.context.run_for(40ms);
    pair.start_far(pair.far_opened);
    EXPECT_EQ(pair.far_opened.await(pair.context), timed_out);
  }
}

TEST(Endings, DestroyedContextFreesHandlersThatOwnTheirSockets) {
  struct Owned {
    explicit Owned(asio::io_context& context)
        : listener(context), server(context), client(context), idle(context) {}
    RcListener listener;
    RcSocket server;
    RcSocket client;
    RcSocket idle;
  };
  const CheckedFabric fabric(soft_roce(2));
  std::weak_ptr<Owned> watched;
  {
    asio::io_context doomed;
    auto owned = std::make_shared<Owned>(doomed);
    watched = owned;
    const auto hold = [owned](std::error_code error, const auto&) { EXPECT_EQ(error, success); };
    const auto never_called = [owned](std::error_code, const auto&) { ADD_FAILURE(); };
    owned->listener.async_listen({.source = "127.0.0.2"}, hold);
    owned->server.async_accept(owned->listener, hold);
    owned->client.async_connect({.host = "127.0.0.2", .source = "127.0.0.1"}, hold);
    doomed.poll();
    ASSERT_EQ(owned->client.try_reserve(1, 1).count, 1U);
    owned->idle.async_accept(owned->listener, never_called);
    owned->server.async_receive(never_called);
    owned->client.async_borrow(never_called);
    owned->client.async_send(one_byte, never_called);
    owned->client.async_reserve(1, 1, never_called);
    owned->client.async_flush(never_called);
    doomed.poll();
    owned->idle.async_receive(never_called);
  }
  EXPECT_TRUE(watched.expired());
}

template <class Result>
std::error_code error_of(std::future<Result> future) {
  // Held until the exception has been read: ThreadSanitizer cannot see the exception's own count.
  const std::shared_future<Result> shared = future.share();
  try {
    shared.get();
  } catch (const std::system_error& thrown) {
    return thrown.code();
  }
  return {};
}

TEST(SocketThreads, AnotherThreadSendsReceivesCancelsAndDestroys) {
  for (const SocketKind& kind : kinds_of({group_kinds, ud_kinds, rc_kinds})) {
    SocketPair pair(kind);
    pair.sender.mode = JoinMode::SendOnly;
    pair.open();
    pair.context.restart();
    auto work = asio::make_work_guard(pair.context);
    const std::jthread running([&] { pair.context.run(); });
    for (int round = 0; round < 20; ++round) {
      std::future<Batch> batch = pair.far->async_receive(asio::use_future);
      const std::string text = std::to_string(round);
      EXPECT_EQ(error_of(pair.near->async_send(std::as_bytes(std::span(text)), asio::use_future)), success);
      EXPECT_EQ(error_of(pair.near->async_flush(asio::use_future)), success);
      EXPECT_EQ(text_of(batch.get().datagrams.at(0).bytes), text);
    }
    std::future<Batch> cancelled = pair.far->async_receive(asio::use_future);
    pair.far->cancel();
    EXPECT_EQ(error_of(std::move(cancelled)), aborted);

    Completed<SendSlots> reserved;
    pair.near->async_reserve(1, 1, reserved.handler());
    std::future<SendResult> blocked = pair.near->async_send(one_byte, asio::use_future);
    pair.near.destroy();
    EXPECT_EQ(error_of(std::move(blocked)), aborted);
    EXPECT_TRUE(reserved.error);
    pair.far.destroy();
    work.reset();
  }
}

TEST(SocketThreads, AnotherThreadOpensThem) {
  SocketPair pair(ud_kinds[0]);
  auto work = asio::make_work_guard(pair.context);
  const std::jthread running([&] { pair.context.run(); });
  pair.client.port = pair.ud_listener->async_listen(pair.server, asio::use_future).get().port;
  auto accepted = pair.far.as<UdSocket>().async_accept(*pair.ud_listener, asio::use_future);
  EXPECT_EQ(pair.near.as<UdSocket>().async_connect(pair.client, asio::use_future).get().peer, "127.0.0.2");
  EXPECT_EQ(accepted.get().peer, "127.0.0.1");
  pair.far->close();
  accepted = pair.far.as<UdSocket>().async_accept(*pair.ud_listener, asio::use_future);
  pair.ud_listener.reset();
  EXPECT_EQ(error_of(std::move(accepted)), aborted);
  pair.near.destroy();
  work.reset();
}

}  // namespace
}  // namespace cm::bench::endings_test
