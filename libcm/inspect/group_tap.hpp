// Sees a group's packets as they enter this host by any interface, before the kernel's filters do.
#pragma once

#include <map>
#include <set>

#include "core/address.hpp"
#include "core/owned.hpp"

namespace cm {

struct TappedPacket {
  Gid group;
  std::string netdev;
  Gid source;
  std::uint16_t port = 0;

  auto operator<=>(const TappedPacket&) const = default;
};

/// It joins nothing, and takes only the headers. It needs CAP_NET_RAW.
class GroupTap {
 public:
  /// Nothing if it cannot be opened. The groups are of one IP family.
  static std::optional<GroupTap> open(std::span<const Address> groups);

  /// Takes in what has come since the last call. The queue is short, so that is a sample of a fast feed.
  void collect();
  int descriptor() const { return socket_.get(); }
  /// It sees nothing more. To close it would stall the thread.
  void mute();
  /// At most eight for each group.
  const std::set<TappedPacket>& sightings() const { return sightings_; }

 private:
  GroupTap(Descriptor socket, std::span<const Address> groups);

  Descriptor socket_;
  std::map<Gid, unsigned> counts_;
  std::set<TappedPacket> sightings_;
};

}  // namespace cm
