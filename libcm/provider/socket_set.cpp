#include "provider/socket_set.hpp"

#include <linux/sock_diag.h>

#include <algorithm>

namespace cm {

SocketSet::SocketSet(std::vector<UdpSocket> sockets) {
  entries_.reserve(sockets.size());
  for (UdpSocket& socket : sockets) entries_.push_back({std::move(socket)});
  if (entries_.size() == 1) return;
  poller_ = Descriptor(epoll_create1(EPOLL_CLOEXEC));
  if (!poller_) fail(call_failed("epoll_create1", errno));
  for (Entry& entry : entries_) {
    epoll_event event{EPOLLIN, {.ptr = &entry}};
    check_call(epoll_ctl(poller_.get(), EPOLL_CTL_ADD, entry.descriptor.get(), &event), "epoll_ctl");
  }
  events_.resize(std::min<std::size_t>(entries_.size(), 256));
}

SocketSet::Entry* SocketSet::next_readable() {
  if (!poller_) return entries_.data();
  if (unread_.empty()) {
    const int count = epoll_wait(poller_.get(), events_.data(), static_cast<int>(events_.size()), 0);
    if (count <= 0) return nullptr;
    unread_ = std::span(events_).first(count);
  }
  auto* entry = static_cast<Entry*>(unread_.front().data.ptr);
  unread_ = unread_.subspan(1);
  return entry;
}

bool SocketSet::has_new_drops() const {
  return std::ranges::any_of(entries_, [](const Entry& entry) {
    std::uint32_t memory[SK_MEMINFO_VARS] = {};
    socklen_t length = sizeof memory;
    return getsockopt(entry.descriptor.get(), SOL_SOCKET, SO_MEMINFO, memory, &length) == 0 &&
           memory[SK_MEMINFO_DROPS] != entry.drops;
  });
}

}  // namespace cm
