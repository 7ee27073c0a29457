// What a mesh is to test, and among which hosts.
#pragma once

#include <functional>
#include <set>

#include "core/group_list.hpp"
#include "core/host_list.hpp"
#include "core/partition_plan.hpp"
#include "core/rate.hpp"
#include "core/result.hpp"
#include "core/time.hpp"

namespace cm {

enum class Check { Ud, Rc, Multicast, Mtu, Pkey };

inline constexpr char check_names[] = "ud, rc, multicast, mtu and pkey";
/// In any case.
std::optional<Check> check_named(const std::string& name);

struct Pairing {
  enum class Mode { Rail, All, Sample };
  Mode mode = Mode::Rail;
  std::uint32_t sample = 0;  ///< Partners for each endpoint, on its own rail.
};

inline constexpr std::uint32_t most_endpoints = 16384;
inline constexpr std::uint32_t most_flows = 256;

struct PartitionOptions {
  std::optional<PartitionPlan> plan;  ///< Only the leader's counts.
  std::string isolated_label;         ///< Empty if none is.
  std::uint32_t peers = 4;            ///< That each port picks in a large partition.
};

/// Groups times the senders of a rail. A receiver counts each such stream.
inline constexpr std::size_t most_group_streams = 1 << 18;

struct MulticastOptions {
  std::vector<ListedGroup> groups;
  std::optional<std::uint32_t> size;  ///< Unset: the largest that all ports take.
  Rate rate;                          ///< Of each sender, over all its groups. Zero is a gentle pace.
  std::optional<Duration> expected_join;
  bool outlasts_timers = false;  ///< It soaks for as long as the querier says that a membership lasts.
};

/// By the host's multicast= label.
bool sends_multicast(const Host& host);
bool receives_multicast(const Host& host);

struct WatchOptions {
  Duration interval = 10s;
};

struct MeshOptions {
  std::vector<Host> hosts;
  std::string self;    ///< Empty: the host that has this host's name, or one of its addresses.
  std::string leader;  ///< Empty: the first.
  std::uint16_t port = 7176;
  std::string run_id;

  std::string provider = "cma";
  std::set<Check> only;  ///< Empty: all that the provider can do.
  PkeyChoice pkey;
  std::optional<std::uint32_t> expected_mtu;
  std::optional<double> expected_gbps;
  std::optional<std::uint32_t> expected_rails;
  bool strict = false;  ///< A link that is slow or counts errors fails the run.
  std::optional<Address> group;
  std::set<std::uint8_t> classes;  ///< Class 0 is always tested.
  std::uint32_t flows = 16;
  Pairing pairing;
  std::optional<Duration> duration;
  double max_loss = 0;
  std::optional<double> expected_rtt_us;
  bool load = false;  ///< A member fills its links only if its own options say so.
  std::optional<double> expected_rate_gbps;
  bool lossless = false;
  bool skips_traces = false;
  std::string title;    ///< For the report,
  std::string command;  ///< as is this.
  // At most one of these is set, and then says what is checked in place of the mesh:
  std::optional<PartitionOptions> partitions;
  std::optional<MulticastOptions> multicast;
  std::optional<WatchOptions> watch;

  /// For all hosts to arrive; zero is no limit. Unset: 60 s for the first, then 15 s after the latest.
  std::optional<Duration> wait;
  Duration timeout = 5s;

  bool wants(Check check) const;
};

/// The group that an endpoint with this address joins.
Address group_for(const MeshOptions& options, const std::optional<Address>& source);

/// The position of `name`. Throws `bad_argument`, naming `option`, if it is not listed.
std::uint32_t position_of(std::span<const Host> hosts, const std::string& name, std::string_view option);

/// Throws `bad_argument` if the options cannot work on any host.
void check_mesh_options(const MeshOptions& options);

using MeshProgress = std::function<void(const std::string& line)>;

}  // namespace cm
