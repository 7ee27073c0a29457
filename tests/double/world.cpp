// Building the state, and the rules that all parts share.
#include "world.hpp"

#include <arpa/inet.h>

#include <cstdio>
#include <cstdlib>
#include <stdexcept>

namespace verbs_double {
namespace {

std::mutex world_mutex;
World* the_world = nullptr;  // Not freed at exit, when other threads may still be in a call.

void build_device(Device& device, const DeviceSpec& spec, size_t index) {
  device.spec = spec;
  const bool iwarp = device.is(Transport::IWarp);
  device.node_type = iwarp ? IBV_NODE_RNIC : IBV_NODE_CA;
  device.transport_type = iwarp ? IBV_TRANSPORT_IWARP : IBV_TRANSPORT_IB;
  if (spec.habits.own_transport) {
    device.node_type = IBV_NODE_UNSPECIFIED;
    device.transport_type = IBV_TRANSPORT_UNSPECIFIED;
  }
  const std::string sysfs = spec.sysfs.empty() ? "/sys/class/infiniband/" + spec.name : spec.sysfs;
  std::snprintf(device.name, sizeof device.name, "%s", spec.name.c_str());
  std::snprintf(device.dev_name, sizeof device.dev_name, "uverbs%zu", index);
  std::snprintf(device.dev_path, sizeof device.dev_path, "/sys/class/infiniband_verbs/uverbs%zu", index);
  std::snprintf(device.ibdev_path, sizeof device.ibdev_path, "%s", sysfs.c_str());
  for (const PortSpec& port_spec : spec.ports) {
    Port& port = device.ports.emplace_back();
    port.device = &device;
    port.number = static_cast<uint8_t>(device.ports.size());
    port.spec = port_spec;
    for (const GidSpec& gid : port_spec.gids) {
      port.gids.push_back(gid.address.empty() ? Gid{} : parse_gid(gid.address));
    }
  }
}

}  // namespace

World::World(const std::vector<DeviceSpec>& specs) {
  for (const DeviceSpec& spec : specs) {
    Device& device = devices.emplace_back();
    build_device(device, spec, devices.size() - 1);
    for (Port& port : device.ports) {
      for (const InterfaceSpec& interface : port.spec.interfaces) {
        interfaces.push_back({interface, parse_gid(interface.address), &port});
      }
    }
  }
}

std::unique_lock<std::mutex> lock_world() {
  return std::unique_lock(world_mutex);
}

World& world() {
  if (!the_world) {
    const char* name = std::getenv("VERBS_DOUBLE");
    the_world = new World(preset(name ? name : "none"));
  }
  return *the_world;
}

void replace_world(std::unique_ptr<World> next) {
  delete the_world;
  the_world = next.release();
}

int injected(const char* function) {
  constexpr size_t kCallsKept = 65536;
  World& state = world();
  if (++state.call_count <= kCallsKept) state.calls.push_back(function);
  World::CallFault& fault = state.call_fault;
  if (fault.countdown == 0 || (!fault.function.empty() && fault.function != function)) return 0;
  if (--fault.countdown > 0) return 0;
  fault.struck = function;
  return fault.error;
}

void violation(const char* function, const std::string& what) {
  world().violations.push_back(std::string(function) + ": " + what);
}

bool is_live(const void* handle, const char* kind, const char* function) {
  const auto found = world().objects.find(handle);
  if (found != world().objects.end() && std::string_view(found->second.kind) == kind) return true;
  violation(function, std::string("not a live ") + kind + " of the caller's");
  return false;
}

Gid parse_gid(const std::string& text) {
  const std::string ipv6 = text.find(':') == std::string::npos ? "::ffff:" + text : text;
  Gid gid{};
  if (inet_pton(AF_INET6, ipv6.c_str(), gid.data()) != 1) throw std::invalid_argument("bad address " + text);
  return gid;
}

bool is_ipv4(const Gid& gid) {
  constexpr uint8_t kPrefix[12] = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
  return std::memcmp(gid.data(), kPrefix, sizeof kPrefix) == 0;
}

bool is_multicast(const Gid& gid) {
  return is_ipv4(gid) ? gid[12] >> 4 == 0xe : gid[0] == 0xff;
}

bool pkeys_match(uint16_t one, uint16_t other) {
  const int partition = one & ~kFullMember;
  return partition != 0 && partition == (other & ~kFullMember) && ((one | other) & kFullMember);
}

int Port::gid_index(const Gid& gid) const {
  int found = -1;
  for (int index = 0; index < std::ssize(gids) && gid != Gid{}; ++index) {
    if (gids[index] != gid) continue;
    if (spec.gids[index].type == IBV_GID_TYPE_ROCE_V2) return index;
    found = index;
  }
  return found;
}

int Port::pkey_index(uint16_t pkey) const {
  if ((pkey & ~kFullMember) == 0) return -1;
  for (const int wanted : {pkey | kFullMember, pkey & ~kFullMember}) {
    const auto slot = std::ranges::find(spec.pkeys, wanted);
    if (slot != spec.pkeys.end()) return static_cast<int>(slot - spec.pkeys.begin());
  }
  return -1;
}

}  // namespace verbs_double
