#include "inspect/sa_records.hpp"

#include <fmt/format.h>
#include <infiniband/sa.h>
#include <infiniband/umad_sa_mcm.h>

#include <algorithm>
#include <cstddef>
#include <cstring>

#include "core/mtu.hpp"

namespace cm {
namespace {

constexpr std::size_t header_size = offsetof(umad_sa_packet, data);
constexpr std::size_t sa_header_size = header_size - offsetof(umad_sa_packet, sm_key);  // In each segment.
constexpr std::uint8_t rmpp_first_segment = 2;

// rdma-core has no header for a node or link record, or for most component masks.
struct WireNodeRecord {
  __be16 lid;
  std::uint8_t reserved_and_node_info[22];
  std::uint8_t port_guid[8];
  std::uint8_t rest_of_node_info[12];
  char description[64];
};
static_assert(sizeof(WireNodeRecord) == 108);
struct WireLinkRecord {
  __be16 from_lid;
  std::uint8_t from_port;
  std::uint8_t to_port;
  __be16 to_lid;
  __be16 reserved;
};
constexpr std::uint64_t link_by_from_lid = 1 << 0;
constexpr std::uint64_t node_by_lid = 1 << 0;
constexpr std::uint64_t node_by_port_guid = 1 << 8;
constexpr std::uint64_t path_by_dgid = 1 << 2;
constexpr std::uint64_t path_by_sgid = 1 << 3;
constexpr std::uint64_t path_by_dlid = 1 << 4;
constexpr std::uint64_t path_by_count = 1 << 12;
constexpr std::uint64_t path_by_pkey = 1 << 13;

// Gb/s by code, as in `enum ibv_rate`. The first two codes name no rate.
constexpr double rates[] = {0,   0,   2.5, 10,  30,  5,   20, 40, 60,  80,  120, 14,  56,
                            112, 168, 25,  100, 200, 300, 28, 50, 400, 600, 800, 1200};

std::optional<double> rate_of(std::uint8_t field) {
  return rate_of_code(umad_sa_get_rate_mtu_or_life(field));
}

std::uint32_t mtu_of(std::uint8_t field) {
  return mtu_bytes(umad_sa_get_rate_mtu_or_life(field));
}

template <class Wire>
Mad request(std::uint8_t method, std::uint16_t attribute, std::uint64_t components, const Wire& wanted) {
  umad_sa_packet packet{.mad_hdr = {.base_version = UMAD_BASE_VERSION,
                                    .mgmt_class = UMAD_CLASS_SUBN_ADM,
                                    .class_version = UMAD_SA_CLASS_VERSION,
                                    .method = method,
                                    .attr_id = htobe16(attribute)},
                        .comp_mask = htobe64(components)};
  std::memcpy(packet.data, &wanted, sizeof wanted);
  return std::bit_cast<Mad>(packet);
}

std::string describe_status(unsigned status) {
  constexpr std::string_view reasons[] = {"",
                                          "no resources",
                                          "invalid request",
                                          "no records",
                                          "too many records",
                                          "invalid GID",
                                          "too few components",
                                          "request denied"};
  const unsigned code = status >> 8;
  const std::string_view reason = (status & UMAD_STATUS_BUSY) != 0 ? "busy"
                                  : code < std::size(reasons)      ? reasons[code]
                                                                   : "";
  return fmt::format("it refused with status {:#06x}{}{}", status, reason.empty() ? "" : ", ", reason);
}

// A table that spans packets comes with the header of its first segment, which gives the length of all of
// them. Without that header only one packet came, and if it is full, more may have been dropped.
bool table_is_cut(const umad_rmpp_hdr& rmpp, std::size_t length, std::size_t stride) {
  if ((rmpp.rmpp_rtime_flags & rmpp_first_segment) == 0) return length + stride > UMAD_LEN_SA_DATA;
  const std::size_t payload = be32toh(rmpp.paylen_newwin);
  const std::size_t segments = (payload + UMAD_LEN_RMPP_DATA - 1) / UMAD_LEN_RMPP_DATA;
  return length % stride != 0 || length + segments * sa_header_size < payload;
}

// `convert` gives nothing for a record that makes no sense.
template <class Record, class Wire>
Answer<Record> parse(std::span<const std::uint8_t> reply, std::uint16_t attribute,
                     std::optional<Record> (*convert)(const Wire&)) {
  if (reply.size() < header_size) {
    return {AnswerState::CutShort, fmt::format("its reply was cut short, at {} bytes", reply.size())};
  }
  umad_sa_packet packet{};
  std::memcpy(&packet, reply.data(), header_size);
  const umad_hdr& header = packet.mad_hdr;
  const bool table = header.method == UMAD_SA_METHOD_GET_TABLE_RESP;
  if (header.base_version != UMAD_BASE_VERSION || header.mgmt_class != UMAD_CLASS_SUBN_ADM ||
      be16toh(header.attr_id) != attribute || (!table && header.method != UMAD_METHOD_GET_RESP)) {
    return {AnswerState::Malformed, "its reply was malformed: it is not one to this query"};
  }
  const unsigned status = be16toh(header.status);
  if (status == UMAD_SA_STATUS_NO_RECORDS << 8) return {AnswerState::Complete};
  if (status == UMAD_SA_STATUS_INVALID_GID << 8 && attribute == UMAD_SA_ATTR_PATH_REC) {
    return {.state = AnswerState::Complete, .unknown_gid = true};
  }
  // The kernel's answer to a class that no program has registered for. Every SA knows these attributes.
  if (status == UMAD_STATUS_ATTR_NOT_SUPPORTED) return {AnswerState::Silent, manager_is_absent};
  if (status != 0) return {AnswerState::Refused, describe_status(status)};

  std::span<const std::uint8_t> data = reply.subspan(header_size);
  const std::size_t stride = table ? std::size_t{be16toh(packet.attr_offset)} * 8 : sizeof(Wire);
  if (stride < sizeof(Wire) && !data.empty()) {
    return {AnswerState::Malformed, fmt::format("its reply was malformed: records of {} bytes", stride)};
  }
  const bool cut = table ? table_is_cut(packet.rmpp_hdr, data.size(), std::max(stride, sizeof(Wire)))
                         : data.size() < stride;
  if (!table && !cut) data = data.first(stride);

  Answer<Record> answer{AnswerState::Complete};
  for (; !data.empty() && data.size() >= stride; data = data.subspan(stride)) {
    Wire wire{};
    std::memcpy(&wire, data.data(), sizeof wire);
    std::optional<Record> record = convert(wire);
    if (!record) return {AnswerState::Malformed, "its reply was malformed: a record has impossible values"};
    answer.records.push_back(std::move(*record));
  }
  if (cut || !data.empty()) {
    answer.state = AnswerState::CutShort;
    answer.problem =
        fmt::format("its reply was cut short, or may be, after record {}", answer.records.size());
  }
  return answer;
}

std::optional<GroupRecord> group_of(const umad_sa_mcmember_record& wire) {
  if (wire.mgid[0] != 0xff || mtu_of(wire.mtu) == 0) return std::nullopt;
  return GroupRecord{.mgid = Gid::from_bytes(wire.mgid),
                     .mlid = be16toh(wire.mlid),
                     .pkey = {be16toh(wire.pkey)},
                     .qkey = be32toh(wire.qkey),
                     .mtu = mtu_of(wire.mtu),
                     .rate_gbps = rate_of(wire.rate),
                     .service_level = static_cast<std::uint8_t>(be32toh(wire.sl_flow_hop) >> 28)};
}

std::optional<PathRecord> path_of(const ibv_path_record& wire) {
  if (wire.dlid == 0 || mtu_of(wire.mtu) == 0) return std::nullopt;
  return PathRecord{.destination = Gid::from_bytes(wire.dgid.raw),
                    .destination_lid = be16toh(wire.dlid),
                    .pkey = {be16toh(wire.pkey)},
                    .mtu = mtu_of(wire.mtu),
                    .rate_gbps = rate_of(wire.rate),
                    .service_level = static_cast<std::uint8_t>(be16toh(wire.qosclass_sl) & 0xf)};
}

std::optional<NodeRecord> node_of(const WireNodeRecord& wire) {
  if (wire.lid == 0) return std::nullopt;
  return NodeRecord{be16toh(wire.lid),
                    be64toh(std::bit_cast<__be64>(wire.port_guid)),
                    {wire.description, strnlen(wire.description, sizeof wire.description)}};
}

std::optional<CableRecord> cable_of(const WireLinkRecord& wire) {
  if (wire.to_lid == 0) return std::nullopt;
  return CableRecord{be16toh(wire.to_lid), wire.to_port};
}

// ff12, a signature, then the pkey of a full member.
Gid mgid_start(std::uint8_t version, std::uint8_t port_space, Pkey pkey) {
  const std::uint16_t full = pkey.as_full_member().value;
  return {{0xff, 0x12, version, port_space, static_cast<std::uint8_t>(full >> 8),
           static_cast<std::uint8_t>(full)}};
}

}  // namespace

SubnetPeer SubnetPeer::from_guid(std::uint64_t guid) {
  SubnetPeer peer;
  const __be64 wire = htobe64(guid);
  std::memcpy(&peer.gid.bytes[8], &wire, sizeof wire);
  return peer;
}

std::uint64_t SubnetPeer::guid() const {
  __be64 wire = 0;
  std::memcpy(&wire, &gid.bytes[8], sizeof wire);
  return be64toh(wire);
}

std::string SubnetPeer::text() const {
  return lid ? fmt::format("LID {}", *lid) : fmt::format("port {:#018x}", guid());
}

Mad ask_for_groups(std::optional<Pkey> partition) {
  const umad_sa_mcmember_record wanted{.pkey = htobe16(partition ? partition->as_full_member().value : 0)};
  return request(UMAD_SA_METHOD_GET_TABLE, UMAD_SA_ATTR_MCMEMBER_REC,
                 partition ? std::uint64_t{UMAD_SA_MCM_COMP_MASK_PKEY} : 0, wanted);
}

Mad ask_for_group(const Gid& mgid) {
  umad_sa_mcmember_record wanted{};
  std::memcpy(wanted.mgid, mgid.bytes.data(), sizeof wanted.mgid);
  return request(UMAD_METHOD_GET, UMAD_SA_ATTR_MCMEMBER_REC, UMAD_SA_MCM_COMP_MASK_MGID, wanted);
}

Mad ask_for_path(const Gid& own, const SubnetPeer& peer, std::optional<Pkey> partition) {
  ibv_path_record wanted{.dlid = htobe16(peer.lid.value_or(0)),
                         .reversible_numpath = 1,
                         .pkey = htobe16(partition ? partition->as_full_member().value : 0)};
  std::memcpy(wanted.sgid.raw, own.bytes.data(), sizeof wanted.sgid.raw);
  std::memcpy(wanted.dgid.raw, peer.gid.bytes.data(), sizeof wanted.dgid.raw);
  if (wanted.dgid.global.subnet_prefix == 0)
    wanted.dgid.global.subnet_prefix = wanted.sgid.global.subnet_prefix;
  return request(UMAD_METHOD_GET, UMAD_SA_ATTR_PATH_REC,
                 path_by_sgid | path_by_count | (peer.lid ? path_by_dlid : path_by_dgid) |
                     (partition ? path_by_pkey : 0),
                 wanted);
}

Mad ask_for_node(const SubnetPeer& peer) {
  WireNodeRecord wanted{.lid = htobe16(peer.lid.value_or(0))};
  std::memcpy(wanted.port_guid, &peer.gid.bytes[8], sizeof wanted.port_guid);
  return request(UMAD_METHOD_GET, UMAD_SA_ATTR_NODE_REC, peer.lid ? node_by_lid : node_by_port_guid, wanted);
}

Mad ask_for_cable(std::uint16_t lid) {
  return request(UMAD_METHOD_GET, UMAD_SA_ATTR_LINK_REC, link_by_from_lid,
                 WireLinkRecord{.from_lid = htobe16(lid)});
}

Answer<CableRecord> parse_cables(std::span<const std::uint8_t> reply) {
  return parse(reply, UMAD_SA_ATTR_LINK_REC, cable_of);
}

Answer<GroupRecord> parse_groups(std::span<const std::uint8_t> reply) {
  return parse(reply, UMAD_SA_ATTR_MCMEMBER_REC, group_of);
}

Answer<PathRecord> parse_paths(std::span<const std::uint8_t> reply) {
  return parse(reply, UMAD_SA_ATTR_PATH_REC, path_of);
}

Answer<NodeRecord> parse_nodes(std::span<const std::uint8_t> reply) {
  return parse(reply, UMAD_SA_ATTR_NODE_REC, node_of);
}

std::optional<double> rate_of_code(unsigned code) {
  if (code < 2 || code >= std::size(rates)) return std::nullopt;
  return rates[code];
}

unsigned rate_code(double gbps) {
  unsigned best = 2;
  for (unsigned code = best; code < std::size(rates); ++code) {
    if (rates[code] <= gbps && rates[code] > rates[best]) best = code;
  }
  return best;
}

Gid mgid_of(const Address& group, Pkey pkey, bool ipoib_port_space) {
  const auto& bytes = group.gid().bytes;
  const bool assigned_by_sa = bytes[0] == 0xff && bytes[1] >> 4 == 1 && bytes[2] == 0xa0 && bytes[3] == 0x1b;
  if (group.family() == Address::Family::InfiniBand || assigned_by_sa) return group.gid();
  const bool ipv4 = group.family() == Address::Family::Ipv4;
  Gid mgid = mgid_start(ipv4 ? 0x40 : 0x60, ipoib_port_space ? 0x1b : 0x01, pkey);
  // The low 28 bits of an IPv4 group, or the low 80 of an IPv6 one.
  const std::size_t kept = ipv4 ? 4 : 10;
  std::copy(bytes.end() - kept, bytes.end(), mgid.bytes.end() - kept);
  if (ipv4) mgid.bytes[12] &= 0x0f;
  return mgid;
}

Gid broadcast_mgid(Pkey pkey) {
  Gid mgid = mgid_start(0x40, 0x1b, pkey);
  std::fill(mgid.bytes.end() - 4, mgid.bytes.end(), 0xff);
  return mgid;
}

std::optional<Pkey> partition_in(const Gid& mgid) {
  const auto& bytes = mgid.bytes;
  const Pkey pkey{static_cast<std::uint16_t>(bytes[4] << 8 | bytes[5])};
  const bool from_ip = (bytes[2] == 0x40 || bytes[2] == 0x60) && (bytes[3] == 0x1b || bytes[3] == 0x01);
  return bytes[0] == 0xff && from_ip && pkey.is_valid() ? std::optional(pkey) : std::nullopt;
}

}  // namespace cm
