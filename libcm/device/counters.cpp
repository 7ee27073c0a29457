#include "device/counters.hpp"

#include <fmt/core.h>

#include <fstream>

namespace cm {
namespace {

struct Counter {
  const char* name;
  bool about_own_sends;
};

// Soft-RoCE's names, then mlx5's, bnxt_re's and irdma's.
constexpr Counter counters[] = {
    {"completer_retry_err", true}, {"rcvd_seq_err", false},         {"duplicate_request", false},
    {"out_of_seq_request", false}, {"local_ack_timeout_err", true}, {"packet_seq_err", true},
    {"implied_nak_seq_err", true}, {"out_of_sequence", false},      {"to_retransmits", true},
    {"seq_err_naks_rcvd", true},   {"RetransSegs", true},
};

}  // namespace

Counters read_retry_counters(const Port& port) {
  Counters values;
  for (const Counter& counter : counters) {
    std::ifstream file(fmt::format("/sys/class/infiniband/{}/ports/{}/hw_counters/{}", port.device,
                                   port.number, counter.name));
    if (std::uint64_t value = 0; file >> value) values[counter.name] = value;
  }
  return values;
}

Counters counter_rise(const Counters& before, const Counters& after) {
  Counters rise;
  for (const auto& [name, value] : after) {
    const auto earlier = before.find(name);
    if (earlier != before.end() && value >= earlier->second) rise[name] = value - earlier->second;
  }
  return rise;
}

std::optional<std::uint64_t> retransmissions_in(const Counters& rise) {
  std::optional<std::uint64_t> total;
  for (const Counter& counter : counters) {
    const auto found = rise.find(counter.name);
    if (counter.about_own_sends && found != rise.end()) total = total.value_or(0) + found->second;
  }
  return total;
}

}  // namespace cm
