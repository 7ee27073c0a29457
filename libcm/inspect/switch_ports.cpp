#include "inspect/switch_ports.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <nlohmann/json.hpp>

#include <csignal>

#include "core/owned.hpp"
#include "inspect/management.hpp"

namespace cm {
namespace {

constexpr std::size_t most_lldp_bytes = 1 << 20;
constexpr std::size_t longest_switch_name = 128;

// lldpd's socket speaks a private protocol, and its library need not be installed.
std::string output_of_lldpctl() {
  int ends[2] = {};
  if (pipe2(ends, O_CLOEXEC) != 0) return "";
  const Descriptor reading(ends[0]);
  Descriptor writing(ends[1]);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  const Owned<posix_spawn_file_actions_t, posix_spawn_file_actions_destroy> owner(&actions);
  posix_spawn_file_actions_adddup2(&actions, writing.get(), STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  std::string words[] = {"lldpctl", "-f", "json0"};
  char* const arguments[] = {words[0].data(), words[1].data(), words[2].data(), nullptr};
  pid_t child = 0;
  // An ordinary user's PATH lacks /usr/sbin.
  if (posix_spawnp(&child, "lldpctl", &actions, nullptr, arguments, environ) != 0 &&
      posix_spawn(&child, "/usr/sbin/lldpctl", &actions, nullptr, arguments, environ) != 0)
    return "";
  writing = {};
  std::string output;
  const TimePoint deadline = Clock::now() + 2s;
  for (pollfd news{reading.get(), POLLIN}; output.size() < most_lldp_bytes && Clock::now() < deadline;) {
    if (poll(&news, 1, 100) != 1) continue;
    char bytes[4096];
    const ssize_t count = read(reading.get(), bytes, sizeof bytes);
    if (count <= 0) break;
    output.append(bytes, count);
  }
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
  return output;
}

SwitchPort ask_subnet_administrator(const Port& port) try {
  Management management(find_subnet_port(port.device, port.number), 500ms);
  const Answer<CableRecord> cable = management.cable();
  if (cable.first() == nullptr) return {};
  const Answer<NodeRecord> node = management.node({.lid = cable.first()->far_lid});
  const bool is_named = node.first() != nullptr && !node.first()->description.empty();
  return {is_named ? node.first()->description : SubnetPeer{.lid = cable.first()->far_lid}.text(),
          std::to_string(cable.first()->far_port)};
} catch (const Failure&) {
  return {};  // As a rule, only root may ask.
}

}  // namespace

std::map<std::string, SwitchPort> parse_lldp_neighbours(std::string_view json) {
  const nlohmann::json document = nlohmann::json::parse(json, nullptr, /*allow_exceptions=*/false);
  const auto find = [](const nlohmann::json& within, const char* path) {
    const nlohmann::json::json_pointer pointer(path);
    return within.contains(pointer) ? &within[pointer] : nullptr;
  };
  const nlohmann::json* interfaces = find(document, "/lldp/0/interface");
  if (interfaces == nullptr || !interfaces->is_array()) return {};
  std::map<std::string, SwitchPort> neighbours;
  for (const nlohmann::json& interface : *interfaces) {
    const auto first_of = [&](std::initializer_list<const char*> paths) {
      for (const char* path : paths) {
        const nlohmann::json* value = find(interface, path);
        if (value != nullptr && value->is_string())
          return value->get<std::string>().substr(0, longest_switch_name);
      }
      return std::string();
    };
    // A MAC address is of no help in front of a switch.
    const bool id_is_mac = first_of({"/port/0/id/0/type"}) == "mac";
    const auto [entry, is_first] = neighbours.try_emplace(
        first_of({"/name"}), SwitchPort{first_of({"/chassis/0/name/0/value", "/chassis/0/id/0/value"}),
                                        id_is_mac ? first_of({"/port/0/descr/0/value", "/port/0/id/0/value"})
                                                  : first_of({"/port/0/id/0/value"})});
    if (!is_first) entry->second = {};
  }
  std::erase_if(neighbours, [](const auto& entry) { return entry.second.name.empty(); });
  return neighbours;
}

SwitchPort SwitchFinder::behind(const Port& port) {
  if (port.transport == Transport::InfiniBand)
    return port.state == PortState::Active ? ask_subnet_administrator(port) : SwitchPort{};
  const std::vector<std::string> netdevs = host_.netdevs_of(port);
  return netdevs.empty() ? SwitchPort{} : behind(netdevs.front());
}

// A bond has a cable for each member.
SwitchPort SwitchFinder::behind(const std::string& netdev) {
  if (!neighbours_) neighbours_ = parse_lldp_neighbours(output_of_lldpctl());
  SwitchPort all;
  for (const std::string& name : host_.netdevs_under(netdev)) {
    const auto found = neighbours_->find(name);
    if (found == neighbours_->end()) continue;
    const char* comma = all.name.empty() ? "" : ",";
    all = {all.name + comma + found->second.name, all.port + comma + found->second.port};
  }
  return all;
}

}  // namespace cm
