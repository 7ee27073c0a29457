// Where a UD QP sends: address handles by destination, and the path attributes that go into them.
#pragma once

#include <map>

#include "device/handles.hpp"
#include "node/channel.hpp"

namespace cm {

/// The local half of every path.
struct PathSource {
  std::uint8_t port = 1;
  Transport transport = Transport::Roce;
  GidEntry gid;
  PathOptions options;

  /// The path to `address`, with the user's options. It has a global route header unless the GID is zero.
  ibv_ah_attr path_to(const QueueAddress& address, std::optional<std::uint8_t> tos = std::nullopt) const;
  /// `path` with the user's class, service level and hop limit.
  ibv_ah_attr with_options(ibv_ah_attr path) const;
  /// Who sent a datagram, from its completion and the 40 bytes before it.
  Origin origin_of(const ibv_wc& completion, const std::byte* header) const;
};

struct DatagramRoute {
  ibv_ah_attr path{};
  std::uint32_t qpn = 0;
  std::uint32_t qkey = 0;
  AddressHandle handle;
};

class Routes {
 public:
  /// The first `fixed` destinations are kept for `set`.
  Routes(ibv_pd* domain, PathSource source, std::size_t fixed);

  const PathSource& source() const { return source_; }
  const DatagramRoute& operator[](Destination destination) const { return routes_[destination]; }

  void set(Destination destination, const ibv_ah_attr& path, std::uint32_t qpn, std::uint32_t qkey);
  /// Records an RC QP's path, which needs no handle, as destination 0.
  void set_connection(const ibv_ah_attr& path) { routes_.front().path = path; }
  std::optional<Marking> marking(Destination destination) const;
  Destination find_or_add(const QueueAddress& address, std::optional<std::uint8_t> tos, std::uint32_t qkey);
  /// After a link flap the source GID may be back in another slot.
  void move_to_gid_index(std::uint32_t index);

 private:
  DatagramRoute make(ibv_ah_attr path, std::uint32_t qpn, std::uint32_t qkey) const;

  ibv_pd* domain_;
  PathSource source_;
  std::vector<DatagramRoute> routes_;
  std::map<Destination, AddressHandle> replaced_;
  std::map<std::pair<QueueAddress, int>, Destination> known_;
};

/// The finding for a path that the kernel could not complete, as when nobody answers ARP.
Finding path_failed(std::string_view call, int error_number, const Gid& peer);

}  // namespace cm
