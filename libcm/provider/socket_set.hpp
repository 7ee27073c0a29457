// A node's UDP sockets behind one descriptor, read in turn.
#pragma once

#include <sys/epoll.h>

#include "provider/udp_socket.hpp"

namespace cm {

class SocketSet {
 public:
  struct Entry : UdpSocket {
    std::uint32_t drops = 0;  ///< The kernel's count, as the last datagram that was read told it.
  };

  explicit SocketSet(std::vector<UdpSocket> sockets);

  /// Readable while any socket is.
  int descriptor() const { return poller_ ? poller_.get() : entries_.front().descriptor.get(); }
  std::span<const Entry> entries() const { return entries_; }
  bool is_single() const { return !poller_; }
  /// The next that may have a datagram, or null. A lone socket always may.
  Entry* next_readable();
  /// Whether any has dropped a datagram since its last was read.
  bool has_new_drops() const;

 private:
  std::vector<Entry> entries_;
  Descriptor poller_;
  std::vector<epoll_event> events_;
  std::span<const epoll_event> unread_;
};

}  // namespace cm
