// The requests and answers of `fabcheck partitions`, under the rules of messages.hpp.
#pragma once

#include <tuple>

#include "core/address.hpp"
#include "core/result.hpp"

namespace cm::control {

/// More partitions than this are probed in several waves.
inline constexpr std::uint32_t most_qps_a_port = 32;
/// Datagrams a second from each port.
inline constexpr std::uint32_t partition_probe_rate = 2000;

/// Neither a management QP, nor the number that stands for a group.
constexpr bool is_user_qpn(std::uint32_t qpn) {
  return qpn > 1 && qpn < 0xffffff;
}
constexpr bool is_port_lid(std::uint16_t lid) {
  return lid > 0 && lid < 0xc000;
}
inline bool is_port_address(std::uint16_t lid, const std::string& gid) {
  const std::optional<Gid> parsed = Gid::parse(gid);
  return is_port_lid(lid) && parsed && !parsed->is_multicast() && !parsed->is_ipv4();
}

/// Is answered with `Tables`.
struct ListTables {
  auto fields() { return std::tie(); }
};
struct SubnetPlace {
  std::uint16_t manager_lid = 0;
  bool needs_global_header = false;
  auto fields() { return std::tie(manager_lid, needs_global_header); }
};

struct QpOrder {
  std::uint32_t rail = 0;
  std::uint16_t partition = 0;
  std::uint32_t number = 0;  ///< Among all QPs of the wave. Its probes carry it.
  auto fields() { return std::tie(rail, partition, number); }
};
/// Closes the QPs of the last wave, and opens these. Later lists with an entry for each QP are in this order.
struct OpenQps {
  std::uint32_t last_pass = 0;
  std::vector<QpOrder> qps;
  auto fields() { return std::tie(last_pass, qps); }
};
struct QpsOpened {
  std::vector<std::uint32_t> qpns;  ///< 0 for one that did not open.
  Findings findings;
  auto fields() { return std::tie(qpns, findings); }
};

struct QpAddress {
  std::uint16_t lid = 0;
  std::uint32_t qpn = 0;
  std::string gid;  ///< Only where a global route header is needed.
  auto fields() { return std::tie(lid, qpn, gid); }
};
struct QpShare {
  std::vector<QpAddress> to;
  std::vector<std::uint32_t> from;  ///< The numbers of the QPs that send to this one.
  std::uint32_t awaited = 0;        ///< This many of them, from the first on, should get through.
  auto fields() { return std::tie(to, from, awaited); }
};
struct ProbeQps {
  std::uint32_t number = 0;  ///< Of the pass.
  std::uint32_t count = 0;   ///< For each pair.
  std::uint32_t length_ms = 0;
  std::vector<QpShare> shares;
  auto fields() { return std::tie(number, count, length_ms, shares); }
};
struct QpsProbed {
  std::vector<std::vector<std::uint32_t>> sent;  ///< By QP, then as in its `to`.
  auto fields() { return std::tie(sent); }
};

struct CountProbes {
  std::uint32_t grace_ms = 0;
  auto fields() { return std::tie(grace_ms); }
};
struct QpCount {
  bool is_sound = false;  ///< Its probes left, and its port is as it was.
  bool overflowed = false;
  std::vector<std::uint32_t> received;  ///< As in its `from`.
  auto fields() { return std::tie(is_sound, overflowed, received); }
};
struct QpsCounted {
  std::vector<QpCount> counts;
  Findings findings;
  auto fields() { return std::tie(counts, findings); }
};

/// By rail, the partitions whose groups that port is to ask the subnet administrator for.
struct AskManager {
  std::vector<std::vector<std::uint16_t>> partitions;
  auto fields() { return std::tie(partitions); }
};
struct GroupFacts {
  std::string mgid;
  std::uint16_t pkey = 0;
  std::uint32_t qkey = 0;
  std::uint32_t mtu = 0;
  std::uint32_t rate_mbps = 0;
  std::uint8_t service_level = 0;
  auto fields() { return std::tie(mgid, pkey, qkey, mtu, rate_mbps, service_level); }
};
struct ManagerAnswer {
  std::uint32_t rail = 0;
  std::uint16_t partition = 0;
  std::string problem;  ///< Empty if these are all its groups.
  std::vector<GroupFacts> groups;
  auto fields() { return std::tie(rail, partition, problem, groups); }
};
struct ManagerAnswers {
  std::vector<ManagerAnswer> answers;
  auto fields() { return std::tie(answers); }
};

}  // namespace cm::control
