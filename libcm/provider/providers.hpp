// The providers, by name.
#pragma once

#include "node/event_loop.hpp"
#include "node/provider.hpp"

namespace cm {

/// "cma", "scm" or "ip", from a name or an alias in any case. Throws `bad_argument`, listing them, for
/// another.
std::string provider_name(const std::string& given);

/// Whether `provider_name` can return `name`.
bool is_provider(std::string_view name);

/// What a provider can do on any port. A port has `Abilities` of its own.
struct ProviderAbilities {
  bool rdma = false;                ///< It opens an RDMA device, so it has pkeys and locks memory.
  bool connection_manager = false;  ///< librdmacm finds the port and the partition from an IP address.
  bool multicast = false;
  bool connections = false;

  /// A port is chosen by its device's name, and needs no IP address.
  bool opens_ports_by_name() const { return rdma && !connection_manager; }
};

/// The provider that sends over the kernel's UDP sockets.
inline constexpr char udp_provider[] = "ip";
/// The one that uses plain verbs, and so needs no IP address.
inline constexpr char verbs_provider[] = "scm";

// `name` is one that `provider_name` returns.
ProviderAbilities abilities_of(std::string_view name);
std::unique_ptr<Provider> make_provider(const std::string& name, EventLoop& loop);

std::unique_ptr<Provider> make_cma_provider(EventLoop& loop);
std::unique_ptr<Provider> make_scm_provider(EventLoop& loop);
std::unique_ptr<Provider> make_ip_provider(EventLoop& loop);

}  // namespace cm
