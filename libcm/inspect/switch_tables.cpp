#include "inspect/switch_tables.hpp"

#include <fmt/format.h>
#include <infiniband/ibnetdisc.h>

#include <algorithm>

#include "core/cause.hpp"
#include "core/mtu.hpp"
#include "inspect/management.hpp"

namespace cm {
namespace {

constexpr std::size_t longest_path = 9;
constexpr unsigned query_ms = 500;
// Queries cross the very links that lose packets, and libibmad does not repeat one that times out.
constexpr int most_tries = 5;
// Each costs all its timeouts, and a subnet that ignores so many will ignore the rest.
constexpr std::size_t most_unanswered = 4;
constexpr unsigned first_group_lid = 0xc000;

const ibnd_port* far_end_of(const ibnd_node* node, unsigned port) {
  return port >= 1 && port <= static_cast<unsigned>(node->numports) && node->ports[port] != nullptr
             ? node->ports[port]->remoteport
             : nullptr;
}

bool is_adapter_with(const ibnd_port* port, std::uint16_t lid) {
  return port->node->type != IB_NODE_SWITCH && port->base_lid >> port->lmc == lid >> port->lmc;
}

unsigned field_of(const std::uint8_t* record, MAD_FIELDS field) {
  return mad_get_field(const_cast<std::uint8_t*>(record), 0, field);
}

}  // namespace

SwitchTables::SwitchTables(const Port& port)
    : mad_(nullptr, mad_rpc_close_port), fabric_(nullptr, ibnd_destroy_fabric) {
  // It says why umad does not open, where these libraries would print.
  const Management trial(find_subnet_port(port.device, port.number), 1s);
  std::string device = port.device;
  int classes[] = {IB_SMI_CLASS, IB_SMI_DIRECT_CLASS, IB_PERFORMANCE_CLASS};
  mad_.reset(mad_rpc_open_port(device.data(), port.number, classes, std::size(classes)));
  ibnd_config_t gently{.max_smps = 1, .timeout_ms = query_ms, .retries = most_tries};
  if (mad_) fabric_.reset(ibnd_discover_fabric(device.data(), port.number, nullptr, &gently));
  if (!fabric_)
    fail(error(cause::subnet_query_failed, "The switches do not answer; they may want an M_Key.",
               advice_for(cause::subnet_query_failed)));
}

SwitchTables::~SwitchTables() = default;

SwitchTables::Entry SwitchTables::first_entry(std::uint16_t lid) const {
  const ibnd_port* adapter = ibnd_find_port_lid(fabric_.get(), lid);
  return adapter != nullptr && is_adapter_with(adapter, lid) ? adapter->remoteport : nullptr;
}

bool SwitchTables::is_answered(const std::function<const std::uint8_t*()>& query) {
  if (unanswered_ >= most_unanswered) return false;
  for (int tries = 0; tries < most_tries; ++tries) {
    if (query() != nullptr) return true;
  }
  ++unanswered_;
  return false;
}

const std::optional<SwitchTables::Block>& SwitchTables::block(ibnd_node* node, unsigned attribute,
                                                              unsigned modifier) {
  const auto [entry, is_new] = blocks_.try_emplace({node, attribute, modifier});
  Block data{};
  ib_portid_t way = node->path_portid;
  if (is_new && is_answered([&] {
        return smp_query_via(data.data(), &way, attribute, modifier, query_ms, mad_.get());
      }))
    entry->second = data;
  return entry->second;
}

std::vector<SwitchTables::Entry> SwitchTables::path(std::uint16_t from_lid, std::uint16_t to_lid) {
  std::vector<Entry> entries;
  for (Entry entry = first_entry(from_lid); entry != nullptr && entries.size() < longest_path;) {
    if (is_adapter_with(entry, to_lid)) return entries;
    if (entry->node->type != IB_NODE_SWITCH) break;
    entries.push_back(entry);
    const std::optional<Block>& table = block(entry->node, IB_ATTR_LINEARFORWTBL, to_lid / 64);
    entry = table ? far_end_of(entry->node, (*table)[to_lid % 64]) : nullptr;
  }
  return {};
}

// A block has 32 groups' masks for 16 ports, each big-endian.
bool SwitchTables::follow_group(std::vector<Entry>& path, std::uint16_t to_lid, std::uint16_t group_lid) {
  const Entry entry = path.back();
  if (is_adapter_with(entry, to_lid)) return true;
  const auto is_same_switch = [&](Entry earlier) { return earlier->node == entry->node; };
  if (entry->node->type != IB_NODE_SWITCH || path.size() > longest_path ||
      std::ranges::count_if(path, is_same_switch) > 1)
    return false;
  const unsigned group = group_lid - first_group_lid;
  for (unsigned port = 1; port <= static_cast<unsigned>(entry->node->numports); ++port) {
    const std::optional<Block>& table =
        block(entry->node, IB_ATTR_MULTICASTFORWTBL, port / 16 << 28 | group / 32);
    const Entry next = far_end_of(entry->node, port);
    if (!table || next == nullptr ||
        ((*table)[group % 32 * 2 + (port % 16 < 8 ? 1 : 0)] >> port % 8 & 1U) == 0)
      continue;
    path.push_back(next);
    if (follow_group(path, to_lid, group_lid)) return true;
    path.pop_back();
  }
  return false;
}

std::vector<SwitchTables::Entry> SwitchTables::path_in_group(std::uint16_t from_lid, std::uint16_t to_lid,
                                                             std::uint16_t group_lid) {
  std::vector<Entry> entries{first_entry(from_lid)};
  if (entries.front() == nullptr || group_lid < first_group_lid || !follow_group(entries, to_lid, group_lid))
    return {};
  entries.pop_back();
  return entries;
}

SwitchTables::EntryFacts SwitchTables::facts_of(Entry entry) {
  const auto name_of_port = [](const ibnd_port* port) {
    return fmt::format("{}:{}", port->node->nodedesc, port->portnum);
  };
  // The extended speeds, from FDR on, follow the four older codes.
  const unsigned extended = field_of(entry->info, IB_PORT_LINK_SPEED_EXT_ACTIVE_F);
  const unsigned speed = extended != 0 ? extended << 4 : field_of(entry->info, IB_PORT_LINK_SPEED_ACTIVE_F);
  return {name_of_port(entry),
          name_of_port(entry->remoteport),
          entry->node->nodedesc,
          entry->node->guid,
          LinkSpeed::from_codes(field_of(entry->info, IB_PORT_LINK_WIDTH_ACTIVE_F), speed),
          mtu_bytes(field_of(entry->info, IB_PORT_NEIGHBOR_MTU_F))};
}

std::optional<std::uint64_t> SwitchTables::errors_into(Entry entry) {
  std::uint64_t total = 0;
  const auto add = [&](const ibnd_port* port, std::initializer_list<MAD_FIELDS> fields) {
    if (port->node->type != IB_NODE_SWITCH) return true;
    std::uint8_t counters[IB_MAD_SIZE] = {};
    ib_portid_t owner{.lid = port->node->smalid};
    if (!is_answered([&] {
          return pma_query_via(counters, &owner, port->portnum, query_ms, IB_GSI_PORT_COUNTERS, mad_.get());
        }))
      return false;
    for (const MAD_FIELDS field : fields) total += field_of(counters, field);
    return true;
  };
  const bool is_whole =
      add(entry, {IB_PC_ERR_SYM_F, IB_PC_ERR_RCV_F, IB_PC_LINK_RECOVERS_F, IB_PC_ERR_LOCALINTEG_F}) &&
      add(entry->remoteport, {IB_PC_XMT_DISCARDS_F});
  return is_whole ? std::optional(total) : std::nullopt;
}

}  // namespace cm
