// The paths of an InfiniBand subnet, from its switches' forwarding tables. It only reads, one query at a
// time.
#pragma once

#include <map>
#include <memory>
#include <optional>

#include <array>
#include <functional>
#include "core/link_speed.hpp"
#include "core/port.hpp"

struct ibnd_fabric;
struct ibnd_node;
struct ibnd_port;
struct ibmad_port;

namespace cm {

class SwitchTables {
 public:
  /// The port by which a path enters a switch.
  using Entry = const ibnd_port*;
  struct EntryFacts {
    std::string name;  ///< As DESCRIPTION:PORT.
    std::string far_end;
    std::string switch_name;
    std::uint64_t switch_guid = 0;
    LinkSpeed link;
    std::uint32_t mtu = 0;
  };

  /// Discovers the subnet. Throws `subnet_query_failed` without access to umad.
  explicit SwitchTables(const Port& port);
  ~SwitchTables();

  // Each is empty if the tables do not lead there.
  std::vector<Entry> path(std::uint16_t from_lid, std::uint16_t to_lid);
  std::vector<Entry> path_in_group(std::uint16_t from_lid, std::uint16_t to_lid, std::uint16_t group_lid);

  static EntryFacts facts_of(Entry entry);
  /// What the link into `entry` has damaged, and what its sender has discarded. Empty without an answer.
  std::optional<std::uint64_t> errors_into(Entry entry);

 private:
  using Block = std::array<std::uint8_t, 64>;

  bool is_answered(const std::function<const std::uint8_t*()>& query);
  Entry first_entry(std::uint16_t lid) const;
  const std::optional<Block>& block(ibnd_node* node, unsigned attribute, unsigned modifier);
  bool follow_group(std::vector<Entry>& path, std::uint16_t to_lid, std::uint16_t group_lid);

  std::unique_ptr<ibmad_port, void (*)(ibmad_port*)> mad_;
  std::unique_ptr<ibnd_fabric, void (*)(ibnd_fabric*)> fabric_;
  std::map<std::tuple<ibnd_node*, unsigned, unsigned>, std::optional<Block>> blocks_;
  std::size_t unanswered_ = 0;
};

}  // namespace cm
