#include "inspect/neighbour.hpp"

#include <net/if.h>
#include <netlink/route/neighbour.h>
#include <poll.h>

#include <algorithm>
#include <thread>

#include "device/interfaces.hpp"
#include "inspect/netlink.hpp"

namespace cm {
namespace {

// A host sends one ICMP error a second, so a second try comes after that.
constexpr int refusal_waits_ms[] = {300, 800, 300};

class NeighbourWatch {
 public:
  NeighbourWatch(const std::string& netdev, const Address& address)
      : netdev_(netdev), index_(static_cast<int>(if_nametoindex(netdev.c_str()))), address_(address) {
    read();
  }

  int state() const { return entry_ ? std::max(rtnl_neigh_get_state(entry_.get()), 0) : NUD_NONE; }
  bool is_resolved() const { return (state() & ~(NUD_INCOMPLETE | NUD_FAILED)) != 0; }
  std::optional<Gid> gid() const {
    return entry_ ? gid_in(rtnl_neigh_get_lladdr(entry_.get())) : std::nullopt;
  }

  std::string link_address() const {
    const nl_addr* address = entry_ && is_resolved() ? rtnl_neigh_get_lladdr(entry_.get()) : nullptr;
    return address != nullptr ? std::string(static_cast<const char*>(nl_addr_get_binary_addr(address)),
                                            nl_addr_get_len(address))
                              : "";
  }

  /// An empty datagram to the discard port. A failure shows as a neighbour that the kernel never asked for.
  Descriptor knock(const std::optional<Address>& source = {}) const {
    constexpr std::uint16_t discard_port = 9;
    Descriptor scratch(socket(address_.socket_family(), SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    const sockaddr_storage target = address_.to_sockaddr(discard_port);
    bind_to_interface(scratch.get(), netdev_);
    if (source) {
      const int on = 1;
      const sockaddr_storage own = source->to_sockaddr();
      setsockopt(scratch.get(), SOL_SOCKET, SO_DONTROUTE, &on, sizeof on);
      if (bind(scratch.get(), reinterpret_cast<const sockaddr*>(&own), source->sockaddr_length()) != 0)
        return scratch;
    }
    if (connect(scratch.get(), reinterpret_cast<const sockaddr*>(&target), address_.sockaddr_length()) == 0)
      send(scratch.get(), "", 0, 0);
    return scratch;
  }

  /// A host that is up says that the port is closed, unless it has a firewall.
  bool refuses_a_knock() const {
    return std::ranges::any_of(refusal_waits_ms, [&](int wait_ms) {
      const Descriptor scratch = knock();
      pollfd news{.fd = scratch.get()};
      char byte = 0;
      return poll(&news, 1, wait_ms) == 1 && recv(scratch.get(), &byte, 1, 0) < 0 && errno == ECONNREFUSED;
    });
  }

  /// Has the kernel check the entry now, as it would when that grows old. It takes CAP_NET_ADMIN. An entry
  /// that a person or a routing daemon made is left alone.
  bool ask_again() {
    if ((state() & (NUD_PERMANENT | NUD_NOARP)) != 0 ||
        (rtnl_neigh_get_flags(entry_.get()) & ~NTF_ROUTER) != 0)
      return false;
    rtnl_neigh_unset_state(entry_.get(), state());
    rtnl_neigh_set_state(entry_.get(), NUD_PROBE);
    return rtnl_neigh_add(netlink_.get(), entry_.get(), NLM_F_REPLACE) == 0;
  }

  void await_verdict(TimePoint deadline) {
    do {
      std::this_thread::sleep_for(20ms);
      read();
    } while ((state() == NUD_INCOMPLETE || state() == NUD_PROBE) && Clock::now() < deadline);
  }

 private:
  void read() {
    nl_cache* filled = nullptr;
    check_netlink(rtnl_neigh_alloc_cache(netlink_.get(), &filled), "rtnl_neigh_alloc_cache");
    const Cache cache(filled);
    entry_.reset();
    for (rtnl_neigh* entry : objects_in<rtnl_neigh>(cache)) {
      if (rtnl_neigh_get_ifindex(entry) != index_ || address_of(rtnl_neigh_get_dst(entry)) != address_)
        continue;
      nl_object_get(OBJ_CAST(entry));
      entry_.reset(entry);
    }
  }

  const Netlink netlink_ = open_netlink();
  const std::string netdev_;
  const int index_;
  const Address address_;
  Owned<rtnl_neigh, rtnl_neigh_put> entry_;
};

}  // namespace

std::optional<Neighbour> find_neighbour(const std::string& netdev, const Address& address, Duration wait) {
  NeighbourWatch watch(netdev, address);
  if (wait > Duration::zero() && !watch.is_resolved()) {
    watch.knock();
    watch.await_verdict(Clock::now() + wait);
  } else if (wait > Duration::zero() && !watch.refuses_a_knock()) {
    if (!watch.ask_again()) return Neighbour{true, watch.gid(), true};
    watch.await_verdict(Clock::now() + wait);
    return Neighbour{watch.is_resolved() && watch.state() != NUD_PROBE, watch.gid()};
  }
  if (watch.state() == NUD_NONE) return std::nullopt;
  return Neighbour{watch.is_resolved(), watch.gid()};
}

void ask_for_neighbour(const std::string& netdev, const Address& address, const Address& source) {
  NeighbourWatch(netdev, address).knock(source);
}

std::string link_address_of(const std::string& netdev, const Address& address) {
  return NeighbourWatch(netdev, address).link_address();
}

}  // namespace cm
