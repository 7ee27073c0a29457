#include "device/machine_limits.hpp"

#include <fmt/format.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "core/failure.hpp"

namespace cm {
namespace {

bool may_lock_any_amount() {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {};
  if (syscall(SYS_capget, &header, sets) != 0 || (sets[0].effective & CAP_TO_MASK(CAP_IPC_LOCK)) == 0) {
    return false;
  }
  // The capability counts only in the first user namespace, which maps every id.
  std::uint64_t inside = 0;
  std::uint64_t outside = 0;
  std::uint64_t mapped = UINT32_MAX;
  std::ifstream("/proc/self/uid_map") >> inside >> outside >> mapped;
  return mapped == UINT32_MAX;
}

}  // namespace

std::optional<std::uint64_t> lockable_bytes() {
  rlimit limit{};
  check_call(getrlimit(RLIMIT_MEMLOCK, &limit), "getrlimit");
  if (limit.rlim_cur == RLIM_INFINITY || may_lock_any_amount()) return std::nullopt;
  return limit.rlim_cur;
}

std::vector<unsigned> cpus_near(const std::string& device) {
  cpu_set_t allowed;
  check_call(sched_getaffinity(0, sizeof allowed, &allowed), "sched_getaffinity");
  int node = -1;
  std::ifstream(fmt::format("/sys/class/infiniband/{}/device/numa_node", device)) >> node;
  std::vector<unsigned> all;
  std::vector<unsigned> near;
  for (unsigned cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed) == 0) continue;
    all.push_back(cpu);
    if (access(fmt::format("/sys/devices/system/node/node{}/cpu{}", node, cpu).c_str(), F_OK) == 0) {
      near.push_back(cpu);
    }
  }
  return near.empty() ? all : near;
}

void allow_many_descriptors() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

std::optional<double> idle_seconds() {
  double up = 0;
  double idle = 0;
  return std::ifstream("/proc/uptime") >> up >> idle ? std::optional(idle) : std::nullopt;
}

void pin_thread(pthread_t thread, unsigned cpu) {
  cpu_set_t only;
  CPU_ZERO(&only);
  CPU_SET(cpu, &only);
  check_call(pthread_setaffinity_np(thread, sizeof only, &only), "pthread_setaffinity_np");
}

}  // namespace cm
