// The bytes that two ends exchange before a test. Other releases and the stock tools read them too.
#include <gtest/gtest.h>

#include "node_samples.hpp"
#include "provider/tcp_record.hpp"

namespace cm::samples::handshake_test {
namespace {

using namespace std::string_literals;

constexpr Hello full_hello{.plan = {.size = 0x100,
                                    .count = 0x0807060504030201,
                                    .connections = 3,
                                    .mtu = 0x800,
                                    .timed = true,
                                    .ping_pong = true,
                                    .token = 0x1817161514131211},
                           .active_mtu = 0x1000,
                           .pkey = Pkey{0x8001},
                           .udp_port = 0x1c06,
                           .refusing = true};

TEST(Hello, HasAFixedLayout) {
  const std::string bytes =
      "\0\0ck\x01\x15\x01\x80"
      "\x01\x02\x03\x04\x05\x06\x07\x08"
      "\x11\x12\x13\x14\x15\x16\x17\x18"
      "\0\x01\0\0\x03\0\0\0"
      "\0\x08\0\0\0\x10\0\0"
      "\x06\x1c\0\0\0\0\0\0"s;
  EXPECT_EQ(full_hello.encode(), bytes);
  EXPECT_EQ(Hello::decode(bytes), full_hello);
}

TEST(Hello, EachFlagTravelsAlone) {
  for (const auto flag : {&Plan::timed, &Plan::sweep, &Plan::ping_pong, &Plan::check, &Plan::tells_damage}) {
    Hello hello;
    hello.plan.*flag = true;
    EXPECT_EQ(Hello::decode(hello.encode()), hello);
  }
}

TEST(Hello, EndsInAPortOrAPath) {
  const Hello server{.port_guid = 0x0807060504030201};
  EXPECT_EQ(server.encode().substr(40), "\x01\x02\x03\x04\x05\x06\x07\x08");
  EXPECT_EQ(Hello::decode(server.encode()), server);
  const Hello client{.path = SubnetPath{.mtu = 2048, .sl = 9}};
  std::string bytes = client.encode();
  EXPECT_EQ(bytes.substr(40), "\0\0\x04\x09\0\0\0\0"s);
  EXPECT_EQ(Hello::decode(bytes), client);
  bytes[42] = 6;
  EXPECT_EQ(Hello::decode(bytes), Hello{}) << "No MTU has that code.";
}

TEST(Hello, AStockPeerOrAShortOneIsNotOurs) {
  EXPECT_FALSE(Hello::decode(std::string(56, '\0')));
  const std::string bytes = full_hello.encode();
  for (std::size_t size = 0; size < bytes.size(); ++size) EXPECT_FALSE(Hello::decode(bytes.substr(0, size)));
}

TEST(Hello, PaddingAndLaterVersionsAreRead) {
  std::string bytes = full_hello.encode() + std::string(132, '\0');
  bytes[4] = 9;
  bytes[5] |= '\x80';
  bytes[47] = 1;
  EXPECT_EQ(Hello::decode(bytes), full_hello);
}

TEST(Hello, NamesThePartitionThatTheUserChose) {
  Port port = roce_port(2048);
  port.pkeys = {{0xffff}, {0x0001}};
  NodeConfig config = config_for(Role::DatagramServer);
  EXPECT_EQ(make_hello(config, facts_on(port)), (Hello{.active_mtu = 2048, .pkey = Pkey{0xffff}}));
  config.pkey.partition = Pkey{0x8001};
  EXPECT_EQ(make_hello(config, facts_on(port)).pkey, Pkey{0x0001});
  config.pkey = {.index = 2};
  EXPECT_EQ(make_hello(config, facts_on(port)).pkey, Pkey{0xffff});
}

std::string stock_record() {
  return "001f:000011:abcdef:00000000000000000000ffffc6120001\0"s;
}

TEST(TcpRecord, IsTheStockOne) {
  const QueueAddress address{.gid = ip("198.18.0.1").gid(), .lid = 0x1f, .qpn = 0x11, .psn = 0xabcdef};
  EXPECT_EQ(TcpRecord{address}.encode(), stock_record());
  const TcpRecord read = TcpRecord::decode(stock_record()).value();
  EXPECT_EQ(read.address, address);
  EXPECT_FALSE(read.ours);
}

TEST(TcpRecord, OursDiffersOnlyInTheCaseOfOneLetter) {
  for (int round = 0; round < 200; ++round) {
    const QueueAddress address{.psn = marked_psn()};
    std::string bytes = TcpRecord{address, true}.encode();
    const TcpRecord read = TcpRecord::decode(bytes).value();
    EXPECT_TRUE(read.ours) << bytes;
    EXPECT_EQ(read.address, address);
    bytes[12] += 'a' - 'A';
    EXPECT_EQ(bytes, TcpRecord{address}.encode());
  }
}

TEST(TcpRecord, AnyWrongByteOrLengthIsRefused) {
  for (std::size_t at = 0; at < TcpRecord::wire_size; ++at) {
    EXPECT_FALSE(TcpRecord::decode(stock_record().substr(0, at)));
    for (const char wrong : {'g', ' ', '-', '+', 'x', '\xff'}) {
      std::string bytes = stock_record();
      bytes[at] = wrong;
      EXPECT_FALSE(TcpRecord::decode(bytes)) << bytes;
    }
  }
  EXPECT_FALSE(TcpRecord::decode(stock_record() + '\0'));
}

}  // namespace
}  // namespace cm::samples::handshake_test
