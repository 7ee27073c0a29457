#include "mesh/plan/trace_rounds.hpp"

namespace cm {
namespace {

constexpr std::uint32_t most_tries = 3;
// Switches answer few traces, and the first hop is the same for all of a port's flows, once so many have
// shown that.
constexpr std::uint32_t first_hop_samples = 3;
constexpr std::size_t most_hops_known = 1 << 18;
constexpr std::size_t longest_text = 400;

}  // namespace

Round TraceRounds::trace_round(const std::vector<FollowedFlow*>& flows, std::uint8_t tos,
                               std::string progress) {
  awaited_ = control::Message(control::FlowsTraced{}).index();
  asked_.clear();
  requests_.clear();
  std::map<std::uint32_t, std::uint32_t> first_hops_asked;
  for (FollowedFlow* flow : flows) {
    std::uint32_t hops = flow->is_whole() ? 0b10 : 0;
    for (std::size_t place = 0; place < flow->hops.size(); ++place)
      hops |= flow->hops[place] == silent_hop ? 1U << place : 0;
    const std::map<Hop, std::uint32_t>& seen = first_hops_[flow->from];
    if (seen.size() < 2 && (hops & 1U) != 0 &&
        (seen.empty() ? 0 : seen.begin()->second) + first_hops_asked[flow->from]++ >= first_hop_samples)
      hops &= ~1U;
    const control::Contact& sender = layout_.contacts[flow->from];
    asked_[sender.host].push_back(flow);
    requests_[sender.host].tos = tos;
    requests_[sender.host].orders.push_back({sender.place, flow->to, flow->qp, hops, flow->load_qpn});
    ++flow->tries;
  }
  return {[this](std::uint32_t host) { return requests_.at(host); }, false, round_limit, std::move(progress),
          [this](std::uint32_t host) { return requests_.contains(host); }};
}

Round TraceRounds::tables_round(const std::vector<FollowedFlow*>& flows, std::uint32_t reader,
                                bool of_group) {
  awaited_ = control::Message(control::RoutesRead{}).index();
  control::ReadRoutes request{layout_.contacts[reader].place, of_group};
  by_pair_.clear();
  for (FollowedFlow* flow : flows) {
    if (by_pair_.empty() || by_pair_.back().front()->from != flow->from ||
        by_pair_.back().front()->to != flow->to) {
      by_pair_.emplace_back();
      request.pairs.insert(request.pairs.end(), {flow->from, flow->to});
    }
    by_pair_.back().push_back(flow);
  }
  Round round = to_all(std::move(request), 5 * round_limit, "reading the switches' tables");
  round.asks = [own = layout_.contacts[reader].host](std::uint32_t host) { return host == own; };
  return round;
}

Round TraceRounds::names_round(std::uint32_t host, std::vector<Hop> first) {
  awaited_ = control::Message(control::HopNames{}).index();
  being_named_ = std::move(first);
  for (Hop hop = 1; hop < traces_.hops.size(); ++hop) being_named_.push_back(hop);
  std::erase_if(being_named_,
                [&](Hop hop) { return hop == silent_hop || traces_.hops[hop].switch_guid != 0; });
  being_named_.resize(std::min(being_named_.size(), control::most_hops_named));
  control::HopNames request;
  for (const Hop hop : being_named_) request.names.push_back(traces_.hops[hop].address);
  Round round = to_all(std::move(request), round_limit);
  round.asks = [host](std::uint32_t other) { return other == host; };
  return round;
}

bool TraceRounds::take(std::uint32_t host, control::Message& answer) {
  if (answer.index() != awaited_) return false;
  if (const auto* traced = std::get_if<control::FlowsTraced>(&answer)) return take_traces(host, *traced);
  if (const auto* routes = std::get_if<control::RoutesRead>(&answer)) return take_routes(*routes);
  const std::vector<std::string>& names = std::get<control::HopNames>(answer).names;
  for (std::size_t at = 0; at < std::min(names.size(), being_named_.size()); ++at)
    traces_.hops[being_named_[at]].name = names[at].substr(0, longest_text);
  return true;
}

Hop TraceRounds::hop_at(const std::string& key, const HopFacts& facts) {
  if (traces_.hops.size() == most_hops_known && !hops_.contains(key)) return silent_hop;
  const auto [entry, is_new] = hops_.try_emplace(key, traces_.hops.size());
  if (is_new) traces_.hops.push_back(facts);
  traces_.hops[entry->second].errors = facts.errors;
  return entry->second;
}

bool TraceRounds::take_traces(std::uint32_t host, const control::FlowsTraced& answer) {
  const std::vector<FollowedFlow*>& flows = asked_[host];
  if (answer.paths.size() != flows.size()) return false;
  if (!answer.hindrance.empty()) traces_.hindrance = answer.hindrance.substr(0, longest_text);
  traces_.ports_are_assumed = traces_.ports_are_assumed || answer.ports_are_assumed;
  for (std::size_t at = 0; at < flows.size(); ++at) note_answers(*flows[at], answer.paths[at]);
  for (FollowedFlow* flow : flows) {
    const std::map<Hop, std::uint32_t>& seen = first_hops_[flow->from];
    if (!flow->hops.empty() && seen.size() == 1) flow->hops.front() = seen.begin()->first;
    flow->may_tell_more = !flow->is_whole() && flow->tries < most_tries;
  }
  // A route may change now and then.
  traces_.is_sprayed = hops_that_differed_ > 1 && 5 * hops_that_differed_ > hops_seen_again_;
  return true;
}

void TraceRounds::note_answers(FollowedFlow& flow, const std::vector<std::string>& addresses) {
  if (addresses.empty()) flow.hops.clear();
  for (std::size_t place = 0; place < std::min(flow.hops.size(), addresses.size()); ++place) {
    const std::optional<Address> address = Address::parse(addresses[place]);
    if (!address) continue;
    const Hop hop = hop_at(address->text(), {address->text()});
    if (flow.hops[place] != silent_hop) {
      ++hops_seen_again_;
      hops_that_differed_ += flow.hops[place] != hop ? 1 : 0;
    } else if (std::ranges::count(flow.hops, hop) == 0) {  // Else it is a late answer to the hop before.
      flow.hops[place] = hop;
      if (place == 0) ++first_hops_[flow.from][hop];
    }
  }
}

bool TraceRounds::take_routes(const control::RoutesRead& answer) {
  if (!answer.hindrance.empty()) traces_.hindrance = answer.hindrance.substr(0, longest_text);
  for (std::size_t at = 0; at < std::min(answer.paths.size(), by_pair_.size()); ++at) {
    std::vector<Hop> hops;
    for (const std::uint32_t place : answer.paths[at]) {
      if (place >= answer.hops.size() || hops.size() == control::most_hops) return false;
      const HopFacts& facts = answer.hops[place];
      // Switches that nobody has named share one description.
      hops.push_back(hop_at(std::to_string(facts.switch_guid) + facts.address, facts));
    }
    for (FollowedFlow* flow : by_pair_[at]) {
      flow->hops = hops;
      flow->tries = most_tries;
    }
  }
  return true;
}

}  // namespace cm
