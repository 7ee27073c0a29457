#include "mesh/member/multicast/group_site.hpp"

namespace cm {

NodeConfig GroupSite::config_for(Role role, std::size_t groups) const {
  NodeConfig config = port().config_for(role);
  config.port = options.port;
  const std::uint32_t sharers = 4 * port().sharers() * nodes_for_groups(groups);
  if (role == Role::MulticastSender) {
    // So that the switch sends it nothing. Not every subnet manager has such joins.
    config.send_only = is_on(Transport::Roce);
    config.queues = {.receive_depth = 0, .sharers = sharers};
  } else {
    // Of a full-size probe, only the start is kept and checked.
    config.queues = {.send_depth = 1, .receive_depth = 8192, .buffer_size = probe_size, .sharers = sharers};
  }
  return config;
}

std::unique_ptr<GroupNodes> GroupSite::open(Role role, std::span<const std::uint32_t> wanted) const {
  return std::make_unique<GroupNodes>(loop, port().provider(), config_for(role, wanted.size()), groups(),
                                      wanted);
}

GroupCounter::Observer GroupSite::counting() const {
  MemberRail& own = rail;
  return {.allows = [&own](std::uint32_t sender) { return own.peers->find(sender) != nullptr; },
          .echo =
              [&own](const Header& probe, std::uint32_t size, TimePoint arrival) {
                if (PortProber* prober = own.unicast_prober()) (*prober)->echo(probe, size, arrival);
              }};
}

}  // namespace cm
