#include "mesh/member/route_reader.hpp"

#include <future>

#include "core/exhaustion.hpp"

namespace cm {

control::RoutesRead RouteReader::read(EventLoop& loop, const LocalPort& port, const control::Roster& roster,
                                      const control::ReadRoutes& request) {
  const Node* member = port.inbox(Carrier::Multicast);
  const std::uint16_t group_lid =
      member != nullptr && !member->facts().groups.empty() ? member->facts().groups.front().lid : 0;
  try {
    auto reading = std::async(std::launch::async, [&, own = port.facts().port] {
      return follow(*own, group_lid, roster, request);
    });
    while (reading.wait_for(0s) != std::future_status::ready && loop.run_for(10ms)) {
    }
    return reading.get();
  } catch (const std::exception& thrown) {
    const Finding problem = finding_of(thrown);
    return {.hindrance = "the switches' tables could not be read: " + problem.message + ' ' + problem.fix};
  }
}

// Only two readings make a rise. What a switch counted before the run says nothing about it.
std::uint64_t RouteReader::new_errors_into(SwitchTables::Entry entry) {
  const std::optional<std::uint64_t> errors = tables_->errors_into(entry);
  if (!errors) return 0;
  return *errors - std::min(*errors, first_errors_.try_emplace(entry, *errors).first->second);
}

control::RoutesRead RouteReader::follow(const Port& port, std::uint16_t group_lid,
                                        const control::Roster& roster, const control::ReadRoutes& request) {
  if (!tables_) tables_.emplace(port);
  control::RoutesRead answer;
  std::map<SwitchTables::Entry, std::uint32_t> places;
  const auto lid_of = [&](std::uint32_t position) {
    return position < roster.contacts.size() ? roster.contacts[position].lid : std::uint16_t{};
  };
  for (std::size_t at = 0; at + 1 < request.pairs.size() && stop_signal() == 0; at += 2) {
    const std::uint16_t from = lid_of(request.pairs[at]);
    const std::uint16_t to = lid_of(request.pairs[at + 1]);
    std::vector<std::uint32_t>& path = answer.paths.emplace_back();
    for (const SwitchTables::Entry entry :
         request.of_group ? tables_->path_in_group(from, to, group_lid) : tables_->path(from, to)) {
      const auto [place, is_new] = places.try_emplace(entry, answer.hops.size());
      path.push_back(place->second);
      if (!is_new) continue;
      const SwitchTables::EntryFacts facts = SwitchTables::facts_of(entry);
      // A host's own link has its own finding.
      const std::uint64_t errors = path.size() > 1 ? new_errors_into(entry) : 0;
      answer.hops.push_back({facts.name, facts.switch_name, facts.far_end, facts.switch_guid,
                             static_cast<std::uint32_t>(1000 * facts.link.rate_gbps.value_or(0)), facts.mtu,
                             errors});
    }
  }
  return answer;
}

}  // namespace cm
