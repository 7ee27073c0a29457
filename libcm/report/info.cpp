#include "report/info.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "core/text.hpp"
#include "report/json.hpp"

namespace cm {
namespace {

Json gids_json(const std::vector<GidEntry>& entries) {
  Json gids = Json::array();
  for (const GidEntry& entry : entries) {
    Json& added = gids.emplace_back(
        Json{{"index", entry.index}, {"gid", entry.gid.text()}, {"type", name_of(entry.type)}});
    if (!entry.netdev.empty()) added["netdev"] = entry.netdev;
  }
  return gids;
}

template <class Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

// Null stands for what the device does not tell.
Json all_attributes(const PortInfo& info) {
  const Port& port = info.port;
  const Abilities& can = port.abilities;
  return {{"device", port.device},
          {"port", port.number},
          {"transport", name_of(port.transport)},
          {"port_state", name_of(port.state)},
          {"node_guid", fmt::format("{:#018x}", port.node_guid)},
          {"vendor_id", port.vendor_id},
          {"part_id", port.part_id},
          {"lid", port.lid},
          {"active_mtu", port.active_mtu},
          {"max_mtu", port.max_mtu},
          {"rate_gbps", or_null(port.link.rate_gbps)},
          {"width", or_null(port.link.width)},
          {"speed", port.link.speed.empty() ? Json() : Json(port.link.speed)},
          {"pcie_gts", or_null(port.link.pcie_gts)},
          {"pcie_width", or_null(port.link.pcie_width)},
          {"default_inline", info.default_inline},
          {"ud", can.ud},
          {"rc", can.rc},
          {"multicast", can.multicast},
          {"ib_extensions", can.ib_extensions},
          {"immediate_data", can.immediate_data},
          {"fetch_and_add", can.fetch_and_add},
          {"compare_and_swap", can.compare_and_swap},
          {"rdma_read", can.rdma_read},
          {"max_sge_per_read", can.max_sge_per_read},
          {"on_demand_paging", can.on_demand_paging},
          {"completion_timestamps", can.completion_timestamps},
          {"device_memory", can.device_memory},
          {"max_groups", port.limits.groups},
          {"max_qps_per_group", port.limits.qps_per_group},
          {"providers", info.providers},
          {"netdevs", info.netdevs},
          {"addresses", info.addresses},
          {"switch", info.far_end.name.empty() ? Json() : Json(info.far_end.name)},
          {"switch_port", info.far_end.port.empty() ? Json() : Json(info.far_end.port)},
          {"gids", gids_json(port.gids)},
          {"foreign_gids", port.foreign_gids.empty() ? Json() : gids_json(port.foreign_gids)},
          {"pkeys", pkeys_json(port.pkeys)}};
}

Json port_json(const PortInfo& info) {
  const Json all = all_attributes(info);
  Json known = Json::object();
  for (const auto& field : all.items()) {
    if (!field.value().is_null()) known[field.key()] = field.value();
  }
  return known;
}

// An object's values are set apart by spaces, a list's by commas.
std::string value_text(const Json& value) {
  if (value.is_string()) return printable(value.get_ref<const std::string&>());
  if (value.is_null()) return "";
  if (value.is_number_float()) return fmt::format("{:g}", value.get<double>());
  if (value.is_primitive()) return value.dump();
  std::string text;
  for (const Json& part : value)
    text += (text.empty() ? "" : value.is_array() ? "," : " ") + value_text(part);
  return text;
}

}  // namespace

Json pkeys_json(std::span<const Pkey> table) {
  Json slots = Json::array();
  for (std::size_t index = 0; index < table.size(); ++index) {
    if (!table[index].is_valid()) continue;
    slots.push_back({{"index", index},
                     {"pkey", table[index].text()},
                     {"membership", table[index].is_full_member() ? "full" : "limited"}});
  }
  return slots;
}

std::vector<std::string> attribute_names() {
  const Json blank = all_attributes({});
  std::vector<std::string> names;
  for (const auto& field : blank.items()) names.push_back(field.key());
  return names;
}

std::string attribute_text(const Inventory& inventory, const std::string& name) {
  std::string text;
  for (const PortInfo& info : inventory.ports) {
    if (inventory.ports.size() > 1)
      text += fmt::format("{}:{} ", printable(info.port.device), info.port.number);
    text += value_text(all_attributes(info).at(name)) + '\n';
  }
  return text;
}

std::string inventory_text(const Inventory& inventory) {
  std::string text;
  const auto add_row = [&](std::string_view name, const std::string& value) {
    text += fmt::format("  {:<23}{}\n", name, value.empty() ? "none" : value);
  };
  for (const PortInfo& info : inventory.ports) {
    text += fmt::format("{}{}\n", text.empty() ? "" : "\n", printable(info.port.name()));
    const Json fields = port_json(info);
    for (const auto& field : fields.items()) {
      const Json& value = field.value();
      if (field.key() == "device" || field.key() == "port") continue;
      if (!value.is_array() || value.empty() || !value.front().is_object()) {
        add_row(field.key(), value_text(value));
        continue;
      }
      for (const Json& slot : value) add_row(&slot == &value.front() ? field.key() : "", value_text(slot));
    }
  }
  return text;
}

std::string inventory_json(const Inventory& inventory, const RunResult& run) {
  Json document = json_of(run);
  Json& ports = document["ports"] = Json::array();
  for (const PortInfo& info : inventory.ports) ports.push_back(port_json(info));
  return to_json_text(document);
}

}  // namespace cm
