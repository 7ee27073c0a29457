// Preloaded into a stock mckey sender, which otherwise leaves its group and exits with most of its sends
// still queued, so that they never go out.

#include <dlfcn.h>
#include <rdma/rdma_cma.h>

#include <chrono>
#include <thread>

extern "C" int rdma_leave_multicast(rdma_cm_id* id, sockaddr* addr) {
  // One pause drains the queues of all connections.
  static bool paused = false;
  if (!paused) std::this_thread::sleep_for(std::chrono::seconds(1));
  paused = true;

  auto* leave = reinterpret_cast<decltype(&rdma_leave_multicast)>(dlsym(RTLD_NEXT, "rdma_leave_multicast"));
  return leave(id, addr);
}
