// The datapath over a UDP socket: sendmmsg and recvmmsg, with segmentation offload in both directions.
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <map>

#include "core/owned.hpp"
#include "device/interfaces.hpp"
#include "node/channel.hpp"
#include "provider/socket_set.hpp"

namespace cm {

class UdpChannel final : public Channel {
 public:
  /// It sends from the first of `sockets`.
  UdpChannel(std::vector<UdpSocket> sockets, const NodeConfig& config, std::uint32_t mtu,
             const InterfaceAddress& interface);

  /// Destination 0: a client's server.
  void set_peer(const Address& address, std::uint16_t port);
  /// Makes each socket that is bound to a group a member of it.
  void join_groups();
  /// Gives up what was waiting to be sent, and forgets the fault.
  void discard_work();

  SendBuffers reserve(std::uint32_t most, std::uint32_t size) override;
  void send(std::uint32_t count, std::uint32_t size, Destination destination) override;
  void confirm() override;
  Destination destination_for(const QueueAddress& address, std::optional<std::uint8_t> tos) override;
  std::span<const Message> receive() override;
  Origin origin(const Message& message) const override;
  std::optional<TimePoint> arrival_of(const Message& message) const override;
  bool overflowed() override;
  int descriptor() const override { return sockets_.descriptor(); }
  bool arm(bool for_sends) override { return !for_sends || sends_.outstanding() == 0; }
  void woken() override {}

 private:
  struct Target {
    sockaddr_storage address{};
    std::optional<std::uint8_t> tos;
  };
  /// One system-call message, with room for a segment size, a TOS, a TTL, drops, and a source or a time.
  struct Packet {
    iovec payload{};
    sockaddr_storage address{};
    alignas(cmsghdr) char control[4 * CMSG_SPACE(sizeof(int)) + CMSG_SPACE(sizeof(in6_pktinfo))] = {};
  };

  std::uint32_t prepare_packets();
  void add_source(msghdr& header) const;
  void on_send_error(int error_number, std::uint32_t datagrams);
  void split(std::uint32_t position);
  void compare_clocks();

  SocketSet sockets_;
  const Address source_;
  const unsigned interface_index_;
  const bool is_member_;
  const bool times_arrivals_;
  const std::uint32_t batch_;
  std::vector<Target> targets_;
  std::map<std::pair<QueueAddress, int>, Destination> known_;

  // The batch being sent lies in `send_buffer_`, of which `sends_.outstanding()` messages are left.
  std::vector<std::byte> send_buffer_;
  std::size_t send_offset_ = 0;
  std::uint32_t send_size_ = 0;
  Destination send_target_ = 0;
  bool segmenting_ = true;
  std::vector<Packet> outgoing_;
  std::vector<mmsghdr> send_headers_;

  std::size_t receive_slot_ = 0;
  std::unique_ptr<std::byte[]> receive_buffer_;
  std::vector<Packet> incoming_;
  std::vector<mmsghdr> receive_headers_;
  std::vector<Message> messages_;
  SocketSet::Entry* read_from_ = nullptr;  ///< A batch is all from one socket.
  std::size_t used_headers_;
  std::optional<Duration> wall_clock_lead_;
  bool dropped_before_batch_ = false;
};

}  // namespace cm
