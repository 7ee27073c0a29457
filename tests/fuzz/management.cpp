// Management queries, with this file in place of the umad device. The input is the replies to one query:
// a byte that chooses the query, then for each reply a byte of flags, a 16-bit length and the datagram.
#include "inspect/management.hpp"

#include <fcntl.h>
#include <infiniband/umad.h>
#include <infiniband/umad_sa.h>

#include <cstdarg>

#include "core/bytes.hpp"
#include "core/mtu.hpp"
#include "fuzz.hpp"

namespace {

enum Flag { IsLate = 1, IsUnanswered = 2, ComesAgain = 4 };
constexpr std::size_t prefix_size = 3;

struct Device {
  std::string_view replies;
  umad_hdr request{};
  int requests = 0;
} device;

}  // namespace

extern "C" {

int __real_open(const char* path, int flags, ...);

// The host need not have the ib_umad module.
int __wrap_open(const char* path, int flags, ...) {
  if (std::string_view(path).starts_with(IB_UMAD_ABI_DIR)) return __real_open("/dev/null", flags);
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = (flags & O_CREAT) != 0 ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  return __real_open(path, flags, mode);
}

int umad_open_port(const char*, int) {
  return 0;
}

int umad_close_port(int) {
  return 0;
}

int umad_register(int, int, int, std::uint8_t, long[16 / sizeof(long)]) {
  return 0;
}

int umad_send(int, int, void* buffer, int, int, int) {
  std::memcpy(&device.request, umad_get_mad(buffer), sizeof device.request);
  ++device.requests;
  return 0;
}

int umad_recv(int, void* buffer, int* length, int) {
  if (device.replies.size() < prefix_size) return -ETIMEDOUT;
  const char flags = device.replies[0];
  const std::string_view reply =
      device.replies.substr(prefix_size, cm::load<std::uint16_t>(&device.replies[1]));
  const int size = static_cast<int>(reply.size());
  if (std::exchange(*length, size) < size) return -ENOSPC;

  auto* mad = static_cast<char*>(umad_get_mad(buffer));
  reply.copy(mad, reply.size());
  const __be64 transaction = (flags & IsLate) != 0 ? ~device.request.tid : device.request.tid;
  std::memcpy(mad + offsetof(umad_hdr, tid), &transaction, sizeof transaction);
  static_cast<ib_user_mad*>(buffer)->status = (flags & IsUnanswered) != 0 ? ETIMEDOUT : 0;
  if (flags != ComesAgain) device.replies.remove_prefix(prefix_size + reply.size());
  return 0;
}

}  // extern "C"

namespace cm::fuzz {
namespace {

template <class Record>
std::vector<Record> records_of(const Answer<Record>& answer, int most_requests) {
  require((answer.state == AnswerState::Complete) == answer.problem.empty(),
          "an answer is complete, or says why not");
  require(device.requests <= most_requests, "no reply can make it flood the subnet");
  require(device.request.method == UMAD_METHOD_GET || device.request.method == UMAD_SA_METHOD_GET_TABLE,
          "it only reads");
  return answer.records;
}

}  // namespace

void check(std::string_view input) {
  if (input.empty()) return;
  device = {.replies = input.substr(1)};
  Management management({.device = "mlx5_0", .manager_lid = 1}, 60s);
  switch (input[0] & 3) {
    case 0:
      for (const LinkRecord& link : records_of(management.link(), 1)) {
        require(is_rdma_mtu(link.mtu) && link.lanes >= 1 && link.lanes <= 12,
                "a link has an MTU and a width");
      }
      break;
    case 1: {
      const std::size_t slots = records_of(management.pkeys_of(2), 17).size();
      require(slots <= 32 * static_cast<std::size_t>(device.requests - 1), "each pkey came in a block");
      break;
    }
    case 2:
      require(records_of(management.groups({}), 1).size() * 56 <= input.size(), "each group had its bytes");
      break;
    default:
      require(records_of(management.node({.lid = 2}), 1).size() * 108 <= input.size(),
              "each node had its bytes");
  }
}

}  // namespace cm::fuzz
