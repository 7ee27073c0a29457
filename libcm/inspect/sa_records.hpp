// Queries to an InfiniBand subnet administrator (SA) and its replies, as bytes. No I/O.
#pragma once

#include <vector>

#include "core/address.hpp"
#include "core/pkey.hpp"

namespace cm {

enum class AnswerState {
  Complete,   ///< Only then does an empty list mean "none".
  CutShort,   ///< There may be more records than these.
  Refused,    ///< The reply carries an error status.
  Malformed,  ///< The reply is not one to this query.
  Silent,     ///< No reply by the deadline, or only one that says that there is no SA.
  NotSent,    ///< This host could not ask.
};

/// The one `problem` of a silent manager that a bad link cannot cause.
inline constexpr char manager_is_absent[] = "its host answers that no manager runs there";

template <class Record>
struct Answer {
  AnswerState state = AnswerState::NotSent;
  std::string problem;  ///< A clause that says what is wrong, unless the answer is complete.
  std::vector<Record> records;
  bool unknown_gid = false;  ///< There is no record because the SA knows no port with that GID.

  bool is_none() const { return state == AnswerState::Complete && records.empty(); }
  const Record* first() const { return records.empty() ? nullptr : &records.front(); }
};

struct GroupRecord {
  Gid mgid;
  std::uint16_t mlid = 0;
  Pkey pkey;
  std::uint32_t qkey = 0;
  std::uint32_t mtu = 0;            ///< Bytes.
  std::optional<double> rate_gbps;  ///< Nothing for a rate that is newer than this program.
  std::uint8_t service_level = 0;
};

struct PathRecord {
  Gid destination;
  std::uint16_t destination_lid = 0;
  Pkey pkey;
  std::uint32_t mtu = 0;
  std::optional<double> rate_gbps;
  std::uint8_t service_level = 0;
};

struct NodeRecord {
  std::uint16_t lid = 0;
  std::uint64_t port_guid = 0;
  std::string description;
};

/// The other end of a port's link.
struct CableRecord {
  std::uint16_t far_lid = 0;
  std::uint8_t far_port = 0;
};

/// A port of the subnet, by its LID or by its GID.
struct SubnetPeer {
  std::optional<std::uint16_t> lid;
  Gid gid;  ///< Used if there is no LID. A prefix of zero stands for that of the asking port.

  static SubnetPeer from_guid(std::uint64_t guid);
  std::uint64_t guid() const;
  /// As "LID 4" or "port 0x0002c90300001234".
  std::string text() const;
};

/// One management datagram. The sender fills in its transaction id.
using Mad = std::array<std::uint8_t, 256>;

// Each of these only reads: its method is Get or GetTable.
Mad ask_for_groups(std::optional<Pkey> partition);
Mad ask_for_group(const Gid& mgid);
Mad ask_for_path(const Gid& own, const SubnetPeer& peer, std::optional<Pkey> partition);
Mad ask_for_node(const SubnetPeer& peer);
Mad ask_for_cable(std::uint16_t lid);

// `reply` is a whole reply from its MAD header on, and may hold anything.
Answer<GroupRecord> parse_groups(std::span<const std::uint8_t> reply);
Answer<PathRecord> parse_paths(std::span<const std::uint8_t> reply);
Answer<NodeRecord> parse_nodes(std::span<const std::uint8_t> reply);
Answer<CableRecord> parse_cables(std::span<const std::uint8_t> reply);

/// The code, as partitions.conf takes it, of the fastest rate that is not above `gbps`.
unsigned rate_code(double gbps);
/// Gb/s; nothing for a code that names no rate.
std::optional<double> rate_of_code(unsigned code);

/// The MGID that the kernel joins for `group` in the partition of `pkey`, with IPoIB's usual link-local
/// scope. The IPoIB port space shares its groups with IP; the UDP port space has its own.
Gid mgid_of(const Address& group, Pkey pkey, bool ipoib_port_space);

/// The MGID of a partition's IPoIB broadcast group.
Gid broadcast_mgid(Pkey pkey);

/// The partition that an MGID made from an IP group carries; nothing for any other.
std::optional<Pkey> partition_in(const Gid& mgid);

}  // namespace cm
