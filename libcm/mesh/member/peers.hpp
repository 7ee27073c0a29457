// The leader's roster, as far as this host's own list agrees with it.
#pragma once

#include "mesh/control/directory.hpp"
#include "mesh/control/messages.hpp"
#include "node/config.hpp"

namespace cm {

struct Peer {
  control::Contact contact;
  std::optional<Address> address;  ///< Of the endpoint itself.
  Address listener;                ///< Where its RC listener is called.
  QueueAddress datagram;
  QueueAddress udp;
  std::optional<Address> control;  ///< Where it can be called too, if it needs no IPoIB.
  bool answers_udp = false;
};

class PeerBook {
 public:
  /// For the local ports that are on InfiniBand, or for those that are not. `contacts` must outlive it.
  PeerBook(Directory& directory, const std::vector<control::Contact>& contacts, bool over_infiniband);

  std::uint32_t size() const { return static_cast<std::uint32_t>(contacts_.size()); }
  /// Null unless traffic may go there.
  const Peer* find(std::uint32_t position);
  /// Plain UDP came back from there, so IP works between the two ports.
  void note_udp_echo(std::uint32_t position);
  /// This host's address for a call to a peer's `control`.
  std::optional<Address> control_source(const Address& peer) { return directory_.control_source(peer); }
  /// Whether a caller at `from`, who wants traffic sent to `gid` unless that is zero, is an endpoint of the
  /// run.
  bool knows_caller(const Address& from, const Gid& gid);
  /// The hosts that were to be sent to, and gave an address which this host's list does not allow.
  const std::set<std::uint32_t>& refused_hosts() const { return refused_hosts_; }

 private:
  const Peer* look_up(std::uint32_t position);
  std::optional<Peer> admit(const control::Contact& contact);

  Directory& directory_;
  const std::vector<control::Contact>& contacts_;
  bool over_infiniband_;
  std::map<std::uint32_t, std::optional<Peer>> peers_;
  std::set<Gid> callers_;
  std::set<std::uint32_t> refused_;  ///< Positions.
  std::set<std::uint32_t> refused_hosts_;
};

}  // namespace cm
