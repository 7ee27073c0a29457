// This host's own knowledge of the listed hosts. Only it decides where traffic may go, never a peer's word.
#pragma once

#include "device/interfaces.hpp"
#include "device/name_lookups.hpp"
#include "mesh/options.hpp"
#include "node/event_loop.hpp"

namespace cm {

class Directory {
 public:
  /// `options` must outlive it. Throws `bad_argument` unless exactly one listed host is this one.
  explicit Directory(const MeshOptions& options);

  std::uint32_t size() const { return static_cast<std::uint32_t>(hosts_.size()); }
  const Host& operator[](std::uint32_t host) const { return hosts_[host]; }
  std::uint32_t self() const { return self_; }
  std::uint32_t leader() const { return leader_; }
  std::optional<std::uint32_t> find(const std::string& name) const;

  /// Starts to look up the host's control name, and whatever else `lists` will need for `address`. So no name
  /// server holds up the loop and its heartbeats.
  void look_up(std::uint32_t host, const std::optional<Address>& address = {});
  void await_lookups(EventLoop& loop, Duration limit) const;
  bool is_looking_up(std::uint32_t host) const;

  /// Where the host's control connections end. Empty if the name does not resolve.
  std::vector<Address> control_addresses(std::uint32_t host);
  /// This host's address for a control connection to `peer`, if it has a listed one.
  std::optional<Address> control_source(const Address& peer);
  /// The address that this host's name stands for. Throws if it does not resolve.
  Address own_address();

  /// Whether the list, or the name server, gives the host this address.
  bool lists(std::uint32_t host, const Address& address);
  /// Where the list names ports rather than addresses, also true within this host's own subnets, and where a
  /// route of one of its own rails leads.
  bool allows(std::uint32_t host, const Address& address);
  void add_own_rail(const std::string& netdev, const Address& address);

 private:
  bool is_routed_by_a_rail(const Address& address) const;
  std::uint32_t find_self();
  bool is_local(const Address& address) const;

  const MeshOptions& options_;
  const std::vector<Host>& hosts_;
  std::vector<InterfaceAddress> interfaces_ = list_interface_addresses();
  std::map<std::string, std::uint32_t> positions_;
  std::vector<std::pair<std::string, Address>> own_rails_;
  NameLookups lookups_;
  std::uint32_t leader_;
  std::uint32_t self_ = 0;
};

}  // namespace cm
