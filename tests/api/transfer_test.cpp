// What the sockets of the public API deliver, and what they say when they cannot.
#include <cstring>

#include "api/socket_pair.hpp"

namespace cm::bench::transfer_test {
namespace {

TEST(Transfer, BatchesGoThroughLentBuffersInOrder) {
  for (const SocketKind& kind : kinds_of({group_kinds, ud_kinds, rc_kinds})) {
    SocketPair pair(kind);
    pair.client.tunables.send_depth = pair.sender.tunables.send_depth = 8;
    pair.open();
    EXPECT_TRUE(pair.far->try_borrow().messages.empty());
    const TimePoint began = Clock::now();
    std::uint32_t sent = 0;
    for (std::uint32_t received = 0; received < 1000;) {
      Completed<SendSlots> reserved;
      pair.near->async_reserve(5, sizeof sent, reserved.handler());
      ASSERT_EQ(reserved.await(pair.context), success);
      const SendSlots& slots = reserved.result;
      ASSERT_TRUE(slots.count >= 1 && slots.count <= 5);
      EXPECT_EQ(pair.near->try_reserve(1, 1).count, 0U);
      for (std::size_t at = 0; at < slots.count; ++at, ++sent)
        std::memcpy(slots[at].data(), &sent, sizeof sent);
      ASSERT_TRUE(pair.near->commit(slots.count));
      while (received < sent) {
        BorrowedBatch batch = received % 2 == 0 ? pair.far->try_borrow() : BorrowedBatch();
        if (batch.messages.empty()) batch = pair.borrow(pair.far).result;
        ASSERT_FALSE(batch.messages.empty());
        for (const MessageView& message : batch.messages) {
          ASSERT_TRUE(std::ranges::equal(message.bytes, std::as_bytes(std::span(&received, 1))));
          ++received;
          EXPECT_GE(pair.far->arrival_of(message), began - 1ms);
          EXPECT_LE(pair.far->arrival_of(message), Clock::now() + 1ms);
        }
      }
    }
    EXPECT_EQ(pair.flush(pair.near).error, success);
    EXPECT_FALSE(pair.near->commit(1));
  }
}

TEST(Transfer, ReplyGoesToTheSenderAlone) {
  for (const SocketKind& kind : kinds_of({group_kinds, ud_kinds, rc_kinds})) {
    SocketPair pair(kind);
    pair.open();
    ASSERT_EQ(pair.send(pair.near, "question").error, success);
    const Batch batch = pair.receive(pair.far).result;
    const Datagram& question = batch.datagrams.at(0);
    EXPECT_EQ(question.sender, kind.name == std::string("ud_scm") ? "LID 1" : "127.0.0.1");
    EXPECT_EQ(question.group, kind.service ? std::nullopt : std::optional<std::size_t>(0));
    if (!kind.service) {
      EXPECT_EQ(pair.text_at(pair.near, 8), "question");
    }
    ASSERT_EQ(pair.send(pair.far, "answer", question.reply_to).error, success);
    const MessageView answer = pair.borrow(pair.near).result.messages[0];
    EXPECT_EQ(text_of(answer.bytes), "answer");
    EXPECT_EQ(pair.near->group_of(answer), std::nullopt);
    EXPECT_EQ(pair.near->sender_of(answer).address().empty(), kind.service == Service::Rc);
    ASSERT_EQ(pair.send(pair.far, "unasked").error, success);
    EXPECT_EQ(pair.text_at(pair.near, 7), "unasked");
  }
}

TEST(Transfer, WrongSizesAndRecipientsAreRefusedAndNothingElse) {
  for (const SocketKind& kind : kinds_of({group_kinds, ud_kinds, rc_kinds})) {
    SocketPair pair(kind);
    // A client learns what its server can take.
    pair.server.tunables.message_size = pair.sender.tunables.message_size = 300;
    pair.open();
    EXPECT_EQ(pair.near_opened.result.mtu, 300U);
    const Completed<SendResult> large = pair.send(pair.near, std::string(301, 'x'));
    EXPECT_EQ(large.error, make_error_code(std::errc::message_size));
    EXPECT_EQ(causes_of(large.result.findings), "message_too_large");
    EXPECT_EQ(pair.send(pair.near, "").error, make_error_code(std::errc::message_size));
    EXPECT_EQ(pair.send(pair.near, "x", Recipient::group(1)).error,
              make_error_code(std::errc::invalid_argument));
    EXPECT_EQ(pair.near->try_reserve(1, 301).count + pair.near->try_reserve(0, 1).count, 0U);
    ASSERT_EQ(pair.near->try_reserve(2, 1).count, 2U);
    EXPECT_FALSE(pair.near->commit(3));
    EXPECT_EQ(pair.send(pair.near, std::string(300, 'x')).error, success);
    EXPECT_EQ(pair.text_at(pair.far, 300), std::string(300, 'x'));
  }
}

TEST(Transfer, SendOnlyJoinReachesSeveralGroupsAndHearsNone) {
  for (const SocketKind& kind : group_kinds) {
    SocketPair pair(kind);
    pair.sender.mode = JoinMode::SendOnly;
    pair.sender.groups = {"239.1.1.2", "239.1.1.3"};
    pair.member.mode = JoinMode::Receive;
    pair.member.group.clear();
    pair.member.groups = {"239.1.1.3", "239.1.1.1"};
    pair.member.tunables.message_size = 64;
    pair.open();
    int looped_back = 0;
    pair.fabric.on_packet([&](const verbs_double::Packet& packet) {
      looped_back += packet.destination_device == "dev0" ? 1 : 0;
      return Fate::Deliver;
    });
    ASSERT_EQ(pair.send(pair.near, "unheard", Recipient::group(1)).error, success);
    for (const std::size_t position : {0, 2}) {
      ASSERT_EQ(pair.send(pair.near, std::string(100, 'x'), Recipient::group(position)).error, success);
      const Batch batch = pair.receive(pair.far).result;
      ASSERT_EQ(batch.datagrams.size(), 1U);
      EXPECT_EQ(batch.datagrams[0].group, position == 0 ? 1U : 0U);
      EXPECT_EQ(batch.datagrams[0].bytes.size(), 64U);
      EXPECT_EQ(batch.datagrams[0].size_as_sent, 100U);
    }
    EXPECT_EQ(looped_back, 0);
    EXPECT_EQ(pair.receive(pair.near).error, make_error_code(std::errc::operation_not_supported));
    EXPECT_EQ(pair.send(pair.far, "x").error, make_error_code(std::errc::operation_not_supported));
  }
}

TEST(Transfer, SourceSpecificJoinHearsOnlyItsSendersAndKnowsWhenTheyCame) {
  for (const char* wanted : {"127.0.0.1", "127.0.0.9"}) {
    SocketPair pair(group_kinds[1]);
    pair.member.senders = {wanted};
    pair.member.wait_limit = 50ms;
    pair.open();
    std::this_thread::sleep_for(50ms);  // The kernel turns its time stamps on a little later.
    ASSERT_EQ(pair.send(pair.near, "x").error, success);
    std::this_thread::sleep_for(20ms);
    const TimePoint read = Clock::now();
    const Completed<Batch> received = pair.receive(pair.far);
    ASSERT_EQ(received.error, wanted == pair.sender.source ? success : timed_out);
    for (const Datagram& datagram : received.result.datagrams) EXPECT_LT(datagram.arrival, read);
  }
}

TEST(Opening, SourceSpecificJoinIsRefusedWhereItWouldHearAll) {
  for (const bool sends : {false, true}) {
    SocketPair pair({"group", "cma", {}, sends ? soft_roce : infiniband});
    pair.member.senders = {"127.0.0.1"};
    if (!sends) pair.member.mode = JoinMode::Receive;
    pair.start_far(pair.far_opened);
    EXPECT_EQ(pair.far_opened.await(pair.context), std::errc::operation_not_supported);
    EXPECT_EQ(causes_of(pair.far_opened.result.findings), "unsupported");
  }
}

TEST(Transfer, SourceSpecificJoinOnRoceDropsOtherSenders) {
  for (const char* wanted : {"127.0.0.1", "127.0.0.9"}) {
    SocketKind kind = group_kinds[0];
    kind.devices = [](int hosts) {
      // The sockets that hold the memberships need an interface that the kernel knows.
      Devices devices = soft_roce(hosts);
      verbs_double::PortSpec& port = devices[1].ports[0];
      port.interfaces[0].name = "lo";
      port.interfaces[0].ifindex = 1;
      for (verbs_double::GidSpec& entry : port.gids) entry.ifindex = 1;
      return devices;
    };
    SocketPair pair(kind);
    pair.member.mode = JoinMode::Receive;
    // The double sees no IGMP, so a plain member brings the traffic to the port.
    Group neighbour(pair.context);
    Completed<JoinResult> joined;
    neighbour.async_join(pair.member, joined.handler());
    ASSERT_EQ(joined.await(pair.context), success);
    pair.member.senders = {wanted};
    pair.member.wait_limit = 20ms;
    pair.open();
    ASSERT_EQ(pair.send(pair.near, "x").error, success);
    EXPECT_EQ(pair.receive(pair.far).error, wanted == pair.sender.source ? success : timed_out);
  }
}

TEST(Transfer, FullRcQueueHoldsSendsBackAndLosesNone) {
  SocketPair pair(rc_kinds[0]);
  pair.client.tunables.send_depth = pair.server.queue_depth = 4;
  pair.open();
  const std::string text = "abcdefghijklmnopqrstuvwxyz";
  std::vector<Completed<SendResult>> sends(text.size() + 1);
  for (std::size_t at = 0; at < text.size(); ++at)
    pair.near->async_send(std::as_bytes(std::span(&text[at], 1)), sends[at].handler());
  pair.near->async_flush(sends.back().handler());
  pair.settle();
  EXPECT_EQ(sends[7].error, success);
  EXPECT_FALSE(sends[8].error);
  EXPECT_EQ(pair.text_at(pair.far, text.size()), text);
  for (Completed<SendResult>& send : sends) EXPECT_EQ(send.await(pair.context), success);
}

TEST(Transfer, RcPeerThatLeavesIsReadToTheEnd) {
  for (const SocketKind& kind : rc_kinds) {
    SocketPair pair(kind);
    pair.open();
    ASSERT_EQ(pair.send(pair.near, "last words").error, success);
    ASSERT_EQ(pair.flush(pair.near).error, success);
    pair.near.destroy();
    pair.settle();
    EXPECT_EQ(pair.text_at(pair.far, 10), "last words");
    for (int round = 0; round < 2; ++round)
      EXPECT_EQ(pair.receive(pair.far).error, std::error_code(asio::error::eof));
    const Completed<SendResult> late = pair.send(pair.far, "too late");
    EXPECT_EQ(late.error, make_error_code(std::errc::broken_pipe));
    EXPECT_EQ(causes_of(late.result.findings), "peer_lost");
  }
}

TEST(Transfer, FlushFailsForSendsThatDidNotArrive) {
  for (const bool hangs_up : {false, true}) {
    SocketPair pair(rc_kinds[0]);
    pair.server.queue_depth = 1;
    pair.open();
    if (!hangs_up) pair.fabric.on_packet([](const verbs_double::Packet&) { return Fate::Drop; });
    ASSERT_EQ(pair.send(pair.near, "one").error, success);
    if (hangs_up) {
      ASSERT_EQ(pair.send(pair.near, "has no room").error, success);
      pair.far->close();
    }
    const Completed<SendResult> flushed = pair.flush(pair.near);
    EXPECT_NE(flushed.error, success);
    EXPECT_EQ(causes_of(flushed.result.findings), "peer_lost");
  }
}

TEST(Transfer, BrokenDatagramQueueIsMendedAndTheFlushSaysWhatWasLost) {
  for (const SocketKind& kind : {group_kinds[0], ud_kinds[0]}) {
    SocketPair pair(kind);
    pair.open();
    pair.fabric.fail_call("ibv_post_send", 1, EIO);
    EXPECT_EQ(causes_of(pair.send(pair.near, "lost").result.findings, Severity::Warning), "system_error");
    const Completed<SendResult> flushed = pair.flush(pair.near);
    EXPECT_EQ(causes_of(flushed.result.findings), "system_error");
    EXPECT_EQ(pair.send(pair.near, "kept").error, success);
    EXPECT_EQ(pair.flush(pair.near).error, success);
    EXPECT_EQ(pair.text_at(pair.far, 4), "kept");
  }
}

TEST(Transfer, LentBuffersOutlastTheDevice) {
  SocketPair pair(ud_kinds[0]);
  pair.open();
  ASSERT_EQ(pair.send(pair.near, "lent").error, success);
  const MessageView message = pair.borrow(pair.far).result.messages[0];
  const SendSlots slots = pair.far->try_reserve(1, 4);
  ASSERT_EQ(slots.count, 1U);
  pair.fabric.remove_device("dev1");
  pair.settle();
  std::ranges::copy(message.bytes, slots[0].begin());
  EXPECT_EQ(text_of(slots[0]), "lent");
  EXPECT_EQ(pair.far->sender_of(message).address(), "127.0.0.1");
  EXPECT_FALSE(pair.far->commit(1));
  EXPECT_EQ(pair.borrow(pair.far).error, make_error_code(std::errc::no_such_device));
  EXPECT_EQ(pair.fabric.live_objects().at("qp"), 1U);
}

TEST(Opening, ChoicesReachTheQueues) {
  for (const SocketKind& kind : {ud_kinds[1], rc_kinds[0]}) {
    SocketKind partitioned = kind;
    partitioned.devices = [](int) { return subnet(0x8001, 0x8001); };
    SocketPair pair(partitioned);
    if (kind.service == Service::Rc) {
      pair.client.source.clear();
      pair.client.host = pair.server.source = "127.0.1.2";
      pair.client.tunables.device = "dev0";
    }
    pair.client.partition = 0x8001;
    pair.server.tunables.pkey_index = 1;
    pair.client.tunables.inline_size = 40;
    pair.open();
    EXPECT_EQ(pair.near_opened.result.inline_size, 40U);
    EXPECT_EQ(pair.fabric.qp_on("dev0").attr.pkey_index, 1);
    EXPECT_EQ(pair.fabric.qp_on("dev1").attr.pkey_index, 1);
    ASSERT_EQ(pair.send(pair.near, "inside").error, success);
    EXPECT_EQ(pair.text_at(pair.far, 6), "inside");
  }
  SocketPair pair(ud_kinds[2]);
  pair.client.tunables.inline_size = 40;
  pair.open();
  EXPECT_EQ(causes_of(pair.near_opened.result.findings, Severity::Warning), "bad_argument");
}

TEST(Opening, ConnectSaysWhyItFailed) {
  const struct {
    const char* cause;
    const SocketKind& kind;
    void (*change)(PeerOptions&);
  } cases[] = {
      {"no_listener", rc_kinds[0], [](PeerOptions& client) { client.port = 1; }},
      {"no_listener", ud_kinds[0], [](PeerOptions& client) { client.port = 1, client.patience = 150ms; }},
      {"pkey_missing", rc_kinds[0], [](PeerOptions& client) { client.partition = 0x8005; }},
      {"unsupported", rc_kinds[0], [](PeerOptions& client) { client.provider = "ip"; }},
      {"unsupported", rc_kinds[2], [](PeerOptions& client) { client.provider = "scm"; }},
      {"bad_argument", rc_kinds[0], [](PeerOptions& client) { client.host = ""; }},
      {"bad_argument", rc_kinds[0], [](PeerOptions& client) { client.host = "239.1.1.1"; }},
      {"bad_argument", rc_kinds[0], [](PeerOptions& client) { client.host = "::1"; }},
      {"bad_argument", rc_kinds[0], [](PeerOptions& client) { client.port = 0; }},
      {"bad_argument", rc_kinds[0], [](PeerOptions& client) { client.patience = -1ms; }},
      {"bad_argument", rc_kinds[0], [](PeerOptions& client) { client.tunables.message_size = 0; }},
      {"bad_argument", rc_kinds[0], [](PeerOptions& client) { client.tunables.batch = 0; }},
      {"bad_argument", rc_kinds[0],
       [](PeerOptions& client) { client.partition = client.tunables.pkey_index = 1; }}};
  for (const auto& [wanted, kind, change] : cases) {
    SocketPair pair(kind);
    ASSERT_EQ(pair.listen(), success);
    change(pair.client);
    pair.start_near(pair.near_opened);
    const std::error_code error = pair.near_opened.await(pair.context);
    EXPECT_EQ(causes_of(pair.near_opened.result.findings), wanted);
    EXPECT_NE(error, success);
    EXPECT_EQ(pair.send(pair.near, "x").error, error);
  }
}

TEST(Opening, ListenSaysWhyItFailed) {
  SocketPair pair(rc_kinds[0]);
  pair.server.host = "127.0.0.2";
  EXPECT_EQ(pair.listen(), std::errc::invalid_argument);
  pair.server.host.clear();
  ASSERT_EQ(pair.listen(), success);
  pair.server.port = pair.client.port;
  const RcListener first = std::exchange(*pair.rc_listener, RcListener(pair.context));
  EXPECT_EQ(pair.listen(), std::errc::address_in_use);
}

TEST(Opening, OneClientsFailureLeavesTheListenerAndAServerIsFoundByName) {
  SocketPair pair(ud_kinds[0]);
  pair.server.source = "127.0.0.1";
  pair.client.source = "127.0.0.2";
  pair.client.host = "localhost";
  ASSERT_EQ(pair.listen(), success);
  pair.fabric.fail_call("rdma_accept", 1, EIO);
  for (const bool fails : {true, false}) {
    Completed<OpenResult> connected;
    Completed<OpenResult> accepted;
    pair.start_near(connected);
    pair.start_far(accepted);
    EXPECT_EQ(accepted.await(pair.context), fails ? make_error_code(std::errc::connection_aborted) : success);
    EXPECT_EQ(connected.await(pair.context) != success, fails);
  }
  EXPECT_EQ(pair.send(pair.far, "to whom?").error, make_error_code(std::errc::destination_address_required));
}

TEST(Opening, ToolTakesAProgramForAStockPeer) {
  SocketPair pair(ud_kinds[0]);
  ASSERT_EQ(pair.listen(), success);
  End tool(ud_cma, Role::DatagramClient, *pair.client.port);
  std::jthread running([&] { tool.run(); });
  pair.start_far(pair.far_opened);
  ASSERT_EQ(pair.far_opened.await(pair.context), success);
  for (std::uint64_t echoed = 0; echoed < tool.traffic.count;) {
    const Completed<Batch> received = pair.receive(pair.far);
    ASSERT_EQ(received.error, success);
    for (const Datagram& datagram : received.result.datagrams)
      echoed += pair.send(pair.far, text_of(datagram.bytes)).error == success ? 1 : 0;
  }
  running.join();
  EXPECT_EQ(tool.result.verdict, Verdict::Pass) << tool.message();
  EXPECT_EQ(tool.inflow().received, tool.traffic.count);
}

}  // namespace
}  // namespace cm::bench::transfer_test
