#include "device/machine_limits.hpp"

#include <fmt/core.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "core/failure.hpp"

namespace cm {

std::optional<std::uint64_t> lockable_bytes() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {};
  if (syscall(SYS_capget, &header, sets) == 0 && (sets[0].effective & CAP_TO_MASK(CAP_IPC_LOCK)) != 0) {
    return std::nullopt;
  }
  rlimit limit{};
  if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return std::nullopt;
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

void pin_thread(unsigned cpu) {
  cpu_set_t only;
  CPU_ZERO(&only);
  CPU_SET(cpu, &only);
  check_call(sched_setaffinity(0, sizeof only, &only), "sched_setaffinity");
}

}  // namespace cm
