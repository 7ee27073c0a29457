// An InfiniBand port as libibumad shows it, and the management queries that it can send.
#pragma once

#include "core/port.hpp"
#include "core/time.hpp"
#include "inspect/sa_records.hpp"

namespace cm {

struct LinkRecord {
  std::uint32_t mtu = 0;
  unsigned lanes = 0;
};

/// What the kernel tells any user about a port.
struct SubnetPort {
  std::string device;
  std::uint8_t number = 1;
  PortState state = PortState::Down;
  std::uint16_t lid = 0;
  Gid gid;
  double rate_gbps = 0;
  std::uint16_t manager_lid = 0;
  std::uint8_t manager_service_level = 0;
  std::vector<Pkey> pkeys;  ///< Every slot.
  // These come from verbs, if the device has them.
  std::optional<LinkRecord> link;
  bool needs_global_header = false;
  std::vector<std::string> others;  ///< The ports that would have done as well.

  std::string name() const { return Port{.device = device, .number = number}.name(); }
  std::uint64_t guid() const { return SubnetPeer{.gid = gid}.guid(); }
};

/// The first InfiniBand port that fits, an active one with verbs before any other. An empty `device` is any.
/// Throws `no_device`, `bad_argument`, or `unsupported` for Ethernet.
SubnetPort find_subnet_port(const std::string& device, std::optional<std::uint8_t> number);

/// Each query ends within `timeout`, and is sent at most four times.
class Management {
 public:
  /// Throws `subnet_query_failed` if the umad device does not open.
  Management(SubnetPort port, Duration timeout);
  Management(const Management&) = delete;
  Management& operator=(const Management&) = delete;
  ~Management();

  Answer<GroupRecord> groups(std::optional<Pkey> partition);
  Answer<GroupRecord> group(const Gid& mgid);
  Answer<PathRecord> path(const SubnetPeer& peer, std::optional<Pkey> partition);
  Answer<NodeRecord> node(const SubnetPeer& peer);
  /// Of this port's own link.
  Answer<CableRecord> cable();
  /// For a port without verbs. It asks the port itself, which an M_Key may forbid.
  Answer<LinkRecord> link();
  /// Asks the port at `lid`, for when the SA hides it.
  std::optional<std::uint64_t> guid_of(std::uint16_t lid);
  /// Asks the port at `lid` for its table: the SA shows it only to holders of the manager's key.
  Answer<Pkey> pkeys_of(std::uint16_t lid);

 private:
  using Bytes = Answer<std::uint8_t>;

  int agent_for(std::uint8_t management_class);
  Bytes exchange(Mad request, std::uint16_t lid);
  Bytes receive();
  Bytes ask_agent(std::optional<std::uint16_t> lid, std::uint16_t attribute, std::uint32_t modifier);
  template <class Record>
  Answer<Record> ask_sa(const Mad& request, Answer<Record> (*parse)(std::span<const std::uint8_t>));

  SubnetPort port_;
  Duration timeout_;
  int handle_ = -1;
  std::vector<std::pair<std::uint8_t, int>> agents_;  ///< By management class.
  std::uint32_t transaction_ = 0;
};

}  // namespace cm
