#include "provider/routes.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>

#include <cstring>

namespace cm {
namespace {

auto fields_of(const ibv_ah_attr& path) {
  return std::tuple(Gid::from_bytes(path.grh.dgid.raw), path.grh.flow_label, path.grh.sgid_index,
                    path.grh.hop_limit, path.grh.traffic_class, path.dlid, path.sl, path.src_path_bits,
                    path.static_rate, path.is_global, path.port_num);
}

}  // namespace

ibv_ah_attr PathSource::path_to(const QueueAddress& address, std::optional<std::uint8_t> tos) const {
  constexpr std::uint8_t default_hop_limit = 64;
  ibv_ah_attr path{.dlid = address.lid, .sl = address.sl, .port_num = port};
  if (!address.gid.is_zero()) {
    path.is_global = 1;
    std::memcpy(path.grh.dgid.raw, address.gid.bytes.data(), sizeof path.grh.dgid.raw);
    path.grh.sgid_index = static_cast<std::uint8_t>(gid.index);
    path.grh.hop_limit = default_hop_limit;
    path.grh.traffic_class = tos.value_or(0);
  }
  return with_options(path);
}

ibv_ah_attr PathSource::with_options(ibv_ah_attr path) const {
  path.sl = options.sl.value_or(path.sl);
  path.grh.traffic_class = options.tos.value_or(path.grh.traffic_class);
  path.grh.hop_limit = options.hop_limit.value_or(path.grh.hop_limit);
  path.grh.flow_label = options.flow_label.value_or(path.grh.flow_label);
  return path;
}

Origin PathSource::origin_of(const ibv_wc& completion, const std::byte* header) const {
  // Stock udaddy answers the QP that the immediate names, so senders put their QPN there.
  const bool named = (completion.wc_flags & IBV_WC_WITH_IMM) != 0;
  Origin origin{{.qpn = named ? ntohl(completion.imm_data) & 0xffffff : completion.src_qp}};
  if (transport == Transport::InfiniBand) {
    origin.sender.lid = completion.slid;
    origin.sender.sl = completion.sl;
  }
  if ((completion.wc_flags & IBV_WC_GRH) == 0) return origin;
  const auto byte = [&](std::size_t at) { return std::to_integer<unsigned>(header[at]); };
  constexpr unsigned without_ecn = 0xfc;
  Gid destination;
  if (gid.type == GidType::RoceV2 && gid.gid.is_ipv4()) {  // An IPv4 header, in the last 20 bytes.
    origin.tos = static_cast<std::uint8_t>(byte(21) & without_ecn);
    origin.hop_limit = static_cast<std::uint8_t>(byte(28));
    origin.sender.gid = Gid::from_ipv4(header + 32);
    destination = Gid::from_ipv4(header + 36);
  } else {
    origin.tos = static_cast<std::uint8_t>((byte(0) << 4 | byte(1) >> 4) & without_ecn);
    origin.hop_limit = static_cast<std::uint8_t>(byte(7));
    origin.sender.gid = Gid::from_bytes(header + 8);
    destination = Gid::from_bytes(header + 24);
  }
  if (destination.is_multicast()) origin.group = destination;
  return origin;
}

Routes::Routes(ibv_pd* domain, PathSource source, std::size_t fixed)
    : domain_(domain), source_(std::move(source)), routes_(fixed) {}

void Routes::set(Destination destination, const ibv_ah_attr& path, std::uint32_t qpn, std::uint32_t qkey) {
  // After a rejoin, sends that name the old handle may still be in the queue.
  DatagramRoute& route = routes_[destination];
  if (!route.handle || fields_of(route.path) != fields_of(path)) {
    AddressHandle replaced = std::exchange(route, make(path, qpn, qkey)).handle;
    if (replaced) replaced_[destination] = std::move(replaced);
  }
  route.qpn = qpn;
  route.qkey = qkey;
}

std::optional<Marking> Routes::marking(Destination destination) const {
  const ibv_ah_attr& path = routes_[destination].path;
  if (source_.transport != Transport::InfiniBand || path.dlid == 0) return std::nullopt;
  return Marking{path.sl, path.is_global != 0 ? std::optional(path.grh.traffic_class) : std::nullopt};
}

Destination Routes::find_or_add(const QueueAddress& address, std::optional<std::uint8_t> tos,
                                std::uint32_t qkey) {
  const std::pair<QueueAddress, int> key(address, tos.value_or(0));
  if (const auto found = known_.find(key); found != known_.end()) return found->second;
  routes_.push_back(make(source_.path_to(address, tos), address.qpn, qkey));
  return known_[key] = static_cast<Destination>(routes_.size() - 1);
}

void Routes::move_to_gid_index(std::uint32_t index) {
  source_.gid.index = index;
  for (DatagramRoute& route : routes_) {
    if (!route.handle || route.path.is_global == 0 || route.path.grh.sgid_index == index) continue;
    ibv_ah_attr path = route.path;
    path.grh.sgid_index = static_cast<std::uint8_t>(index);
    route = make(path, route.qpn, route.qkey);
  }
}

DatagramRoute Routes::make(ibv_ah_attr path, std::uint32_t qpn, std::uint32_t qkey) const {
  AddressHandle handle(ibv_create_ah(domain_, &path));
  if (!handle) fail(path_failed("ibv_create_ah", errno, Gid::from_bytes(path.grh.dgid.raw)));
  return {path, qpn, qkey, std::move(handle)};
}

Finding path_failed(std::string_view call, int error_number, const Gid& peer) {
  if (error_number != ETIMEDOUT && error_number != EHOSTUNREACH) return call_failed(call, error_number);
  return error(cause::peer_unreachable,
               fmt::format("{} does not answer neighbour discovery on the RDMA interface.",
                           Address::from_gid(peer).text()),
               "Check that it is up, and on the same VLAN or routed.")
      .with("call", std::string(call));
}

}  // namespace cm
