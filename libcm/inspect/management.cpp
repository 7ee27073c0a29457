#include "inspect/management.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <infiniband/mad.h>
#include <infiniband/umad_sa.h>
#include <infiniband/umad_sm.h>

#include <algorithm>
#include <cstring>

#include "core/mtu.hpp"
#include "core/owned.hpp"
#include "core/text.hpp"
#include "device/inventory.hpp"

namespace cm {
namespace {

constexpr std::uint16_t permissive_lid = 0xffff;
constexpr std::uint64_t administrator_guid = 0x0200000000000002;
constexpr unsigned pkeys_per_block = UMAD_LEN_SMP_DATA / 2;
constexpr unsigned most_pkey_blocks = 16;

SubnetPort port_of(const umad_port_t& raw) {
  const __be64 gid[] = {raw.gid_prefix, raw.port_guid};
  constexpr PortState states[] = {PortState::Down,  PortState::Down,   PortState::Init,
                                  PortState::Armed, PortState::Active, PortState::Active};
  SubnetPort port{.device = raw.ca_name,
                  .number = static_cast<std::uint8_t>(raw.portnum),
                  .state = raw.state < std::size(states) ? states[raw.state] : PortState::Down,
                  .lid = static_cast<std::uint16_t>(raw.base_lid),
                  .gid = Gid::from_bytes(gid),
                  .rate_gbps = raw.rate == 2 ? 2.5 : raw.rate,  // libibumad drops the fraction.
                  .manager_lid = static_cast<std::uint16_t>(raw.sm_lid),
                  .manager_service_level = static_cast<std::uint8_t>(raw.sm_sl)};
  for (const std::uint16_t value : std::span(raw.pkeys, raw.pkeys_size)) port.pkeys.push_back({value});
  return port;
}

void add_verbs_facts(SubnetPort& port) {
  try {
    const Port known = query_port(open_device(port.device).get(), port.number);
    port.needs_global_header = known.needs_global_header;
    if (known.link.width) port.link = LinkRecord{known.active_mtu, *known.link.width};
  } catch (const Failure&) {
    // Management needs no verbs, and the SMI device of a multi-plane adapter has none.
  }
}

int milliseconds_in(Duration duration) {
  const auto count = std::chrono::ceil<std::chrono::milliseconds>(duration).count();
  return static_cast<int>(std::clamp<std::int64_t>(count, 1, 3'600'000));
}

// The kernel keeps the upper half of a transaction id for itself.
std::uint32_t transaction_of(const void* mad) {
  umad_hdr header{};
  std::memcpy(&header, mad, sizeof header);
  return static_cast<std::uint32_t>(be64toh(header.tid));
}

}  // namespace

SubnetPort find_subnet_port(const std::string& device, std::optional<std::uint8_t> number) {
  const Owned<umad_device_node, umad_free_ca_device_list> list(umad_get_ca_device_list());
  std::vector<std::string> names;
  for (const umad_device_node* node = list.get(); node != nullptr; node = node->next) {
    names.emplace_back(node->ca_name);
  }
  std::ranges::sort(names, is_earlier_device);
  std::optional<SubnetPort> best;
  bool has_ethernet = false;
  for (const std::string& name : names) {
    umad_ca_t adapter{};
    if (!(device.empty() || name == device) || umad_get_ca(name.c_str(), &adapter) != 0) continue;
    const Owned<umad_ca_t, umad_release_ca> owner(&adapter);
    for (const umad_port_t* raw : adapter.ports) {
      if (raw == nullptr || (number && raw->portnum != *number)) continue;
      if (std::string_view(raw->link_layer) == "Ethernet") {
        has_ethernet = true;
        continue;
      }
      SubnetPort port = port_of(*raw);
      add_verbs_facts(port);
      // Of a multi-plane adapter's devices, only the one with verbs can ask the SA.
      const auto rank = [](const SubnetPort& one) { return std::pair(one.state, one.link.has_value()); };
      if (best && rank(port) == rank(*best)) best->others.push_back(port.name());
      if (!best || rank(port) > rank(*best)) best = std::move(port);
    }
  }
  if (best) return *best;
  if (has_ethernet) {
    fail(error(cause::unsupported,
               fmt::format("{} runs over Ethernet, which has no subnet manager.",
                           device.empty() ? "RDMA on this host" : device),
               "Use `fabcheck doctor` and `fabcheck mesh` on RoCE and iWARP."));
  }
  if (number && std::count(names.begin(), names.end(), device) != 0) {
    fail(error(cause::bad_argument, fmt::format("{} has no port {}.", device, *number),
               "Ports count from 1; `fabcheck info` lists them."));
  }
  fail(error(
      cause::no_device,
      device.empty() ? "No InfiniBand port was detected." : fmt::format("IB device {} not found.", device),
      device.empty() || names.empty() ? "Run `fabcheck doctor` to see why."
                                      : fmt::format("Choose from: {}.", list_of(names, 16))));
}

Management::Management(SubnetPort port, Duration timeout) : port_(std::move(port)), timeout_(timeout) {
  // libibumad would print its own warning about a missing module.
  if (!Descriptor(open(IB_UMAD_ABI_DIR "/" IB_UMAD_ABI_FILE, O_RDONLY | O_CLOEXEC))) {
    fail(error(cause::subnet_query_failed, "The kernel does not offer management datagrams to programs.",
               "Run `modprobe ib_umad`."));
  }
  handle_ = umad_open_port(port_.device.c_str(), port_.number);
  if (handle_ >= 0) return;
  // It returns EIO for any failure to open, and leaves the reason in errno.
  const int reason = handle_ == -EIO ? errno : -handle_;
  fail(error(cause::subnet_query_failed,
             fmt::format("The umad device of {} does not open: {}.", port_.name(), error_text(reason)),
             "Run as root, or let this user read and write /dev/infiniband/umad*.")
           .with("errno", reason));
}

Management::~Management() {
  umad_close_port(handle_);
}

int Management::agent_for(std::uint8_t management_class) {
  for (const auto& [known_class, agent] : agents_) {
    if (known_class == management_class) return agent;
  }
  // With an RMPP version, the kernel puts a long reply together.
  const bool sa = management_class == UMAD_CLASS_SUBN_ADM;
  const int agent = umad_register(handle_, management_class, sa ? UMAD_SA_CLASS_VERSION : 1,
                                  sa ? UMAD_RMPP_VERSION : 0, nullptr);
  if (agent >= 0) agents_.emplace_back(management_class, agent);
  return agent;
}

Management::Bytes Management::exchange(Mad request, std::uint16_t lid) {
  const std::uint8_t management_class = request[offsetof(umad_hdr, mgmt_class)];
  const int agent = agent_for(management_class);
  if (agent < 0) return {AnswerState::NotSent, "umad_register failed: " + error_text(errno)};

  const __be64 id = htobe64(++transaction_);
  std::memcpy(&request[offsetof(umad_hdr, tid)], &id, sizeof id);
  std::vector<std::uint8_t> buffer(umad_size() + request.size());
  std::memcpy(umad_get_mad(buffer.data()), request.data(), request.size());
  if (management_class == UMAD_CLASS_SUBN_ADM) {
    umad_set_addr(buffer.data(), lid, 1, port_.manager_service_level, static_cast<int>(UMAD_QKEY));
    umad_set_pkey(buffer.data(), find_partition(port_.pkeys, Pkey{}).value_or(0));
    if (port_.needs_global_header) {
      ib_mad_addr_t address{};
      std::ranges::copy(port_.gid.with_guid(administrator_guid).bytes, address.gid);
      umad_set_grh(buffer.data(), &address);
    }
  } else {
    umad_set_addr(buffer.data(), lid, 0, 0, 0);
  }
  constexpr int retries = 3;
  if (umad_send(handle_, agent, buffer.data(), static_cast<int>(request.size()),
                milliseconds_in(timeout_ / (retries + 1)), retries) < 0) {
    return {AnswerState::NotSent, "umad_send failed: " + error_text(errno)};
  }
  return receive();
}

Management::Bytes Management::receive() {
  const TimePoint deadline = Clock::now() + timeout_;
  std::vector<std::uint8_t> buffer(umad_size() + sizeof(Mad));
  while (Clock::now() < deadline) {
    const int room = static_cast<int>(buffer.size() - umad_size());
    int length = room;
    const int result = umad_recv(handle_, buffer.data(), &length, milliseconds_in(deadline - Clock::now()));
    if (result == -ENOSPC && length > room) {  // The reply stays queued, and `length` is what it needs.
      buffer.resize(umad_size() + length);
      continue;
    }
    if (result == -ETIMEDOUT) break;
    if (result < 0) return {AnswerState::NotSent, "umad_recv failed: " + error_text(-result)};
    const auto* mad = static_cast<const std::uint8_t*>(umad_get_mad(buffer.data()));
    if (transaction_of(mad) != transaction_) continue;  // Late, for a query that has been given up.
    if (umad_status(buffer.data()) != 0) break;         // The request itself, back unanswered.
    return {.state = AnswerState::Complete, .records = {mad, mad + std::clamp(length, 0, room)}};
  }
  return {AnswerState::Silent, fmt::format("no reply came within {:g} s", to_seconds(timeout_))};
}

template <class Record>
Answer<Record> Management::ask_sa(const Mad& request,
                                  Answer<Record> (*parse)(std::span<const std::uint8_t>)) {
  const Bytes reply = exchange(request, port_.manager_lid);
  if (reply.state != AnswerState::Complete) return {reply.state, reply.problem};
  return parse(reply.records);
}

Answer<GroupRecord> Management::groups(std::optional<Pkey> partition) {
  return ask_sa(ask_for_groups(partition), parse_groups);
}

Answer<GroupRecord> Management::group(const Gid& mgid) {
  return ask_sa(ask_for_group(mgid), parse_groups);
}

Answer<PathRecord> Management::path(const SubnetPeer& peer, std::optional<Pkey> partition) {
  return ask_sa(ask_for_path(port_.gid, peer, partition), parse_paths);
}

Answer<NodeRecord> Management::node(const SubnetPeer& peer) {
  return ask_sa(ask_for_node(peer), parse_nodes);
}

Answer<CableRecord> Management::cable() {
  return ask_sa(ask_for_cable(port_.lid), parse_cables);
}

// The attribute's bytes from the agent at `lid`, or with no LID from this port's, by a route of no hops.
Management::Bytes Management::ask_agent(std::optional<std::uint16_t> lid, std::uint16_t attribute,
                                        std::uint32_t modifier) {
  umad_smp packet{.base_version = UMAD_BASE_VERSION,
                  .mgmt_class = UMAD_CLASS_SUBN_LID_ROUTED,
                  .class_version = 1,
                  .method = UMAD_METHOD_GET,
                  .attr_id = htobe16(attribute),
                  .attr_mod = htobe32(modifier)};
  if (!lid) {
    packet.mgmt_class = UMAD_CLASS_SUBN_DIRECTED_ROUTE;
    packet.dr_slid = packet.dr_dlid = permissive_lid;
  }
  Bytes reply = exchange(std::bit_cast<Mad>(packet), lid.value_or(permissive_lid));
  if (reply.state != AnswerState::Complete) return reply;
  if (reply.records.size() < sizeof packet) return {AnswerState::CutShort, "its reply was cut short"};
  std::memcpy(&packet, reply.records.data(), sizeof packet);
  if (packet.method != UMAD_METHOD_GET_RESP || be16toh(packet.attr_id) != attribute) {
    return {AnswerState::Malformed, "its reply was malformed"};
  }
  if (const unsigned status = be16toh(packet.status) & ~UMAD_SMP_DIRECTION; status != 0) {
    return {AnswerState::Refused, fmt::format("it refused with status {:#06x}", status)};
  }
  return {.state = AnswerState::Complete, .records = {std::begin(packet.data), std::end(packet.data)}};
}

Answer<LinkRecord> Management::link() {
  Bytes info = ask_agent(std::nullopt, UMAD_SM_ATTR_PORT_INFO, port_.number);
  if (info.state != AnswerState::Complete) return {info.state, info.problem};
  // The width is one bit, and 2X was added last.
  constexpr unsigned lanes_by_bit[] = {1, 4, 8, 12, 2};
  const unsigned bit = std::countr_zero(mad_get_field(info.records.data(), 0, IB_PORT_LINK_WIDTH_ACTIVE_F));
  const std::uint32_t mtu = mtu_bytes(mad_get_field(info.records.data(), 0, IB_PORT_NEIGHBOR_MTU_F));
  if (mtu == 0 || bit >= std::size(lanes_by_bit)) return {AnswerState::Malformed, "its reply was malformed"};
  return {.state = AnswerState::Complete, .records = {{mtu, lanes_by_bit[bit]}}};
}

std::optional<std::uint64_t> Management::guid_of(std::uint16_t lid) {
  Bytes node = ask_agent(lid, UMAD_SM_ATTR_NODE_INFO, 0);
  if (node.state != AnswerState::Complete) return std::nullopt;
  return mad_get_field64(node.records.data(), 0, IB_NODE_PORT_GUID_F);
}

Answer<Pkey> Management::pkeys_of(std::uint16_t lid) {
  Bytes node = ask_agent(lid, UMAD_SM_ATTR_NODE_INFO, 0);
  if (node.state != AnswerState::Complete) return {node.state, node.problem};
  const unsigned slots = mad_get_field(node.records.data(), 0, IB_NODE_PARTITION_CAP_F);
  Answer<Pkey> table{AnswerState::Complete};
  for (unsigned block = 0; table.records.size() < slots; ++block) {
    if (block == most_pkey_blocks) return {AnswerState::CutShort, fmt::format("it has {} slots", slots)};
    const Bytes part = ask_agent(lid, UMAD_SM_ATTR_PKEY_TABLE, block);
    if (part.state != AnswerState::Complete) return {part.state, part.problem};
    for (unsigned slot = 0; slot < pkeys_per_block && table.records.size() < slots; ++slot) {
      table.records.push_back(
          {static_cast<std::uint16_t>(part.records[slot * 2] << 8 | part.records[slot * 2 + 1])});
    }
  }
  return table;
}

}  // namespace cm
