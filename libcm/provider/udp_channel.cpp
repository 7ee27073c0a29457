#include "provider/udp_channel.hpp"

#include <fmt/format.h>
#include <netinet/in.h>
#include <netinet/ip.h>
#include <netinet/udp.h>

#include <cstring>

#include "provider/udp_socket.hpp"

namespace cm {
namespace {

// The kernel's bounds on one segmented send, and so on one coalesced receive.
constexpr std::uint32_t most_segments = 64;
constexpr std::uint32_t most_packet_bytes = 65000;
constexpr std::size_t coalesced_bytes = 65536;

template <class Value>
void add_option(msghdr& header, int level, int type, Value value) {
  auto* option = reinterpret_cast<cmsghdr*>(static_cast<char*>(header.msg_control) + header.msg_controllen);
  option->cmsg_level = level;
  option->cmsg_type = type;
  option->cmsg_len = CMSG_LEN(sizeof value);
  std::memcpy(CMSG_DATA(option), &value, sizeof value);
  header.msg_controllen += CMSG_SPACE(sizeof value);
}

// Of an IPv4 or IPv6 header, as the socket was asked to tell it. 0 if it was not.
std::uint8_t header_field(msghdr header, int ipv4_type, int ipv6_type) {
  int value = 0;
  for (cmsghdr* option = CMSG_FIRSTHDR(&header); option != nullptr; option = CMSG_NXTHDR(&header, option)) {
    if ((option->cmsg_level != SOL_IP || option->cmsg_type != ipv4_type) &&
        (option->cmsg_level != SOL_IPV6 || option->cmsg_type != ipv6_type))
      continue;
    if (option->cmsg_len == CMSG_LEN(1)) return *CMSG_DATA(option);
    std::memcpy(&value, CMSG_DATA(option), sizeof value);
  }
  return static_cast<std::uint8_t>(value);
}

}  // namespace

UdpChannel::UdpChannel(std::vector<UdpSocket> sockets, const NodeConfig& config, std::uint32_t mtu,
                       const InterfaceAddress& interface)
    : sockets_(std::move(sockets)),
      source_(interface.address),
      interface_index_(interface_index(interface.netdev)),
      is_member_(config.role == Role::MulticastReceiver),
      times_arrivals_(config.queues.times_arrivals),
      // A receiver sends only replies, one at a time.
      batch_(is_member_ ? 1 : config.queues.batch),
      targets_(std::max<std::size_t>(config.groups.size(), 1)),
      outgoing_(batch_),
      send_headers_(batch_),
      incoming_(std::clamp(config.queues.receive_depth, 1U, coalesces_datagrams(config) ? 16U : 4U)),
      receive_headers_(incoming_.size()),
      used_headers_(incoming_.size()) {
  for (std::size_t at = 0; at < config.groups.size(); ++at)
    targets_[at] = {config.groups[at].to_sockaddr(config.port_of_group(at))};
  buffer_size_ = config.queues.buffer_size == 0 ? mtu : config.queues.buffer_size;
  send_buffer_.resize(std::max<std::size_t>(
      buffer_size_, std::min<std::size_t>(std::size_t{buffer_size_} * batch_, 1 << 18)));
  const bool coalesces = coalesces_datagrams(config);
  receive_slot_ = coalesces ? coalesced_bytes : buffer_size_;
  // Left uninitialised, so that only the pages that datagrams reach become resident.
  receive_buffer_ = std::make_unique_for_overwrite<std::byte[]>(incoming_.size() * receive_slot_);
  messages_.reserve(incoming_.size() * (coalesces ? 2 * most_segments : 1));
  for (std::size_t slot = 0; slot < incoming_.size(); ++slot) {
    incoming_[slot].payload = {&receive_buffer_[slot * receive_slot_], receive_slot_};
  }
}

void UdpChannel::set_peer(const Address& address, std::uint16_t port) {
  targets_[0] = {address.to_sockaddr(port)};
}

void UdpChannel::join_groups() {
  if (!is_member_) return;
  for (const UdpSocket& socket : sockets_.entries())
    join_udp_group(socket.descriptor.get(), socket.member, interface_index_);
}

Destination UdpChannel::destination_for(const QueueAddress& address, std::optional<std::uint8_t> tos) {
  if (tos == 0) tos.reset();
  const auto [entry, added] =
      known_.try_emplace({address, tos.value_or(0)}, static_cast<Destination>(targets_.size()));
  if (added)
    targets_.push_back(
        {Address::from_gid(address.gid).to_sockaddr(static_cast<std::uint16_t>(address.qpn)), tos});
  return entry->second;
}

void UdpChannel::discard_work() {
  sends_.failed += sends_.outstanding();
  fault_.reset();
}

SendBuffers UdpChannel::reserve(std::uint32_t most, std::uint32_t size) {
  confirm();
  if (sends_.outstanding() > 0 || fault_) return {};
  // Messages lie end to end, which is how the kernel cuts a segmented send.
  const auto fit = static_cast<std::uint32_t>(send_buffer_.size() / std::max(size, 1U));
  return {send_buffer_.data(), size, std::min({most, batch_, fit})};
}

void UdpChannel::send(std::uint32_t count, std::uint32_t size, Destination destination) {
  send_offset_ = 0;
  send_size_ = size;
  send_target_ = destination;
  sends_.posted += count;
  confirm();
}

std::uint32_t UdpChannel::prepare_packets() {
  Target& target = targets_[send_target_];
  const bool ipv4 = source_.family() == Address::Family::Ipv4;
  const std::uint32_t per_packet =
      segmenting_ ? std::clamp(most_packet_bytes / send_size_, 1U, most_segments) : 1;
  std::uint32_t packets = 0;
  std::size_t offset = send_offset_;
  for (auto left = static_cast<std::uint32_t>(sends_.outstanding()); left > 0; ++packets) {
    const std::uint32_t datagrams = std::min(left, per_packet);
    Packet& packet = outgoing_[packets];
    packet.payload = {&send_buffer_[offset], std::size_t{datagrams} * send_size_};
    msghdr& header = send_headers_[packets].msg_hdr;
    header = {&target.address, source_.sockaddr_length(), &packet.payload, 1, packet.control};
    if (datagrams > 1) add_option(header, SOL_UDP, UDP_SEGMENT, static_cast<std::uint16_t>(send_size_));
    if (target.tos)
      add_option(header, ipv4 ? SOL_IP : SOL_IPV6, ipv4 ? IP_TOS : IPV6_TCLASS, int{*target.tos});
    if (is_member_) add_source(header);
    offset += packet.payload.iov_len;
    left -= datagrams;
  }
  return packets;
}

// A socket that is bound to a group has no source address, so it would answer from the route's.
void UdpChannel::add_source(msghdr& header) const {
  if (source_.family() == Address::Family::Ipv4)
    return add_option(header, SOL_IP, IP_PKTINFO, in_pktinfo{.ipi_spec_dst = source_.gid().to_ipv4()});
  in6_pktinfo source{.ipi6_ifindex = interface_index_};  // A link-local source needs its interface.
  std::memcpy(&source.ipi6_addr, source_.gid().bytes.data(), sizeof source.ipi6_addr);
  add_option(header, SOL_IPV6, IPV6_PKTINFO, source);
}

void UdpChannel::confirm() {
  while (sends_.outstanding() > 0 && !fault_) {
    const int sent = sendmmsg(sockets_.entries().front().descriptor.get(), send_headers_.data(),
                              prepare_packets(), MSG_DONTWAIT);
    if (sent < 0 && (errno == EAGAIN || errno == ENOBUFS)) return;
    if (sent < 0) on_send_error(errno, static_cast<std::uint32_t>(outgoing_[0].payload.iov_len / send_size_));
    for (const Packet& packet : std::span(outgoing_).first(std::max(sent, 0))) {
      send_offset_ += packet.payload.iov_len;
      sends_.confirmed += packet.payload.iov_len / send_size_;
    }
  }
}

void UdpChannel::on_send_error(int error_number, std::uint32_t datagrams) {
  if (error_number == EINTR) return;
  // A device without checksum offload refuses segmented sends; one at a time also finds any other cause.
  if (datagrams > 1 && (error_number == EIO || error_number == EINVAL || error_number == EMSGSIZE)) {
    segmenting_ = false;
    return;
  }
  sends_.failed += datagrams;
  send_offset_ += std::size_t{datagrams} * send_size_;
  if (error_number == EMSGSIZE) {
    send_problem_ = error(cause::path_mtu,
                          fmt::format("The kernel knows that {} bytes do not fit this path.", send_size_),
                          "Use a smaller size, or raise the MTU along the path.");
  } else if (error_number == ENETUNREACH || error_number == ENETDOWN || error_number == ENODEV) {
    send_problem_ =
        error(cause::port_down, fmt::format("The interface cannot send: {}.", error_text(error_number)),
              "Check its link and its routes.");
    // One peer without a route says nothing about the others.
    if (send_target_ == 0) fault_ = send_problem_;
  } else {
    send_problem_ = call_failed("sendmmsg", error_number);
  }
}

std::span<const Message> UdpChannel::receive() {
  for (std::size_t slot = 0; slot < used_headers_; ++slot) {
    Packet& packet = incoming_[slot];
    receive_headers_[slot].msg_hdr = {&packet.address, sizeof packet.address, &packet.payload, 1,
                                      packet.control,  sizeof packet.control};
  }
  messages_.clear();
  dropped_before_batch_ = false;
  int count = 0;
  while (count <= 0 && (read_from_ = sockets_.next_readable()) != nullptr) {
    // With MSG_TRUNC, a datagram that is larger than its slot still gives its whole length.
    count = recvmmsg(read_from_->descriptor.get(), receive_headers_.data(),
                     static_cast<unsigned>(incoming_.size()), MSG_DONTWAIT | MSG_TRUNC, nullptr);
    if (sockets_.is_single()) break;
  }
  used_headers_ = std::max(count, 0);
  if (times_arrivals_ && count > 0) compare_clocks();
  for (int position = 0; position < count; ++position) split(position);
  return messages_;
}

// The kernel stamps with the wall clock, which may be set at any time.
void UdpChannel::compare_clocks() {
  const TimePoint before = Clock::now();
  const Duration lead = std::chrono::system_clock::now().time_since_epoch() - before.time_since_epoch();
  if (wall_clock_lead_ && std::chrono::abs(lead - *wall_clock_lead_) < 100us) return;
  const bool was_interrupted = Clock::now() - before > 50us;
  if (!wall_clock_lead_ || !was_interrupted) wall_clock_lead_ = lead;
}

void UdpChannel::split(std::uint32_t position) {
  msghdr& header = receive_headers_[position].msg_hdr;
  const std::uint32_t length = receive_headers_[position].msg_len;
  std::uint32_t segment = length;
  // Every datagram comes with its class, which only `origin` needs.
  cmsghdr* option = header.msg_controllen > CMSG_SPACE(sizeof(int)) ? CMSG_FIRSTHDR(&header) : nullptr;
  for (; option != nullptr; option = CMSG_NXTHDR(&header, option)) {
    std::uint32_t value = 0;
    std::memcpy(&value, CMSG_DATA(option), sizeof value);
    if (option->cmsg_level == SOL_UDP && option->cmsg_type == UDP_GRO && value > 0) segment = value;
    if (option->cmsg_level == SOL_SOCKET && option->cmsg_type == SO_RXQ_OVFL &&
        std::exchange(read_from_->drops, value) != value) {
      dropped_before_batch_ = true;
    }
  }
  const std::byte* data = &receive_buffer_[position * receive_slot_];
  std::uint32_t offset = 0;
  do {
    messages_.push_back({data + offset, std::min(segment, length - offset), position});
    offset += segment;
  } while (offset < length);
}

Origin UdpChannel::origin(const Message& message) const {
  const sockaddr_storage& from = incoming_[message.position].address;
  const auto address = Address::from_sockaddr(reinterpret_cast<const sockaddr*>(&from));
  const msghdr& header = receive_headers_[message.position].msg_hdr;
  // Without the ECN bits, which routers may change.
  return {{.gid = address.value_or(Address()).gid(), .qpn = port_of(from)},
          is_member_ ? read_from_->member.group.gid() : Gid{},
          static_cast<std::uint8_t>(header_field(header, IP_TOS, IPV6_TCLASS) & ~IPTOS_ECN_MASK),
          header_field(header, IP_TTL, IPV6_HOPLIMIT),
          read_from_->member.port.value_or(0)};
}

std::optional<TimePoint> UdpChannel::arrival_of(const Message& message) const {
  msghdr header = receive_headers_[message.position].msg_hdr;
  for (cmsghdr* option = CMSG_FIRSTHDR(&header); option != nullptr; option = CMSG_NXTHDR(&header, option)) {
    if (option->cmsg_level != SOL_SOCKET || option->cmsg_type != SCM_TIMESTAMPNS) continue;
    timespec stamp{};
    std::memcpy(&stamp, CMSG_DATA(option), sizeof stamp);
    return TimePoint(stamp.tv_sec * 1s + stamp.tv_nsec * 1ns - wall_clock_lead_.value_or(Duration()));
  }
  return std::nullopt;
}

bool UdpChannel::overflowed() {
  return messages_.empty() ? sockets_.has_new_drops() : dropped_before_batch_;
}

}  // namespace cm
