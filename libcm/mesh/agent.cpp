#include "mesh/agent.hpp"

#include <fmt/core.h>

#include "core/text.hpp"

namespace cm {
namespace {

// Even when all has arrived: duplicates and echoes may follow.
constexpr Duration least_grace = 40ms;
constexpr Duration longest_grace = 10s;

}  // namespace

Agent::Agent(EventLoop& loop, const MeshOptions& options, Directory& directory, std::uint32_t token,
             std::function<bool()> abandoned)
    : loop_(loop),
      options_(options),
      directory_(directory),
      token_(token),
      abandoned_(std::move(abandoned)) {}

std::optional<control::Message> Agent::answer(const control::Message& request) {
  using namespace control;
  if (std::holds_alternative<Open>(request) && !std::exchange(opened_, true)) return open();
  if (const auto* roster = std::get_if<Roster>(&request); roster != nullptr && take_roster(*roster))
    return Done{};
  if (!peers_) return std::nullopt;
  if (const auto* pass = std::get_if<Pass>(&request); pass != nullptr && run_pass(*pass)) return Done{};
  if (const auto* terms = std::get_if<Collect>(&request)) return collect(*terms);
  if (const auto* terms = std::get_if<Summarize>(&request)) return summarize(*terms);
  return std::nullopt;
}

control::Opened Agent::open() {
  try {
    const std::vector<Site> sites = find_sites(options_, directory_);
    for (const Site& site : sites)
      rails_.emplace_back().station.emplace(loop_, providers_, options_, site,
                                            static_cast<std::uint32_t>(sites.size()));
  } catch (const Failure& failure) {
    findings_.push_back(failure.finding());
  }
  control::Opened opened;
  for (Rail& rail : rails_) {
    loop_.run_until([&] { return rail.station->is_settled(); });
    rail.station->take_stock();
    if (options_.wants(Check::Rc)) rail.connector.emplace(loop_, *rail.station, token_);
    control::Card& card = opened.cards.emplace_back(rail.station->card());
    card.carriers = carriers_of(rail);
    card.rc_port = rail.connector ? rail.connector->port() : 0;
    opened.endpoints.push_back(rail.station->endpoint());
  }
  opened.findings = findings();
  return opened;
}

bool Agent::take_roster(const control::Roster& roster) {
  if (!opened_ || peers_ || roster.cards.size() > most_endpoints) return false;
  const bool over_infiniband = std::all_of(rails_.begin(), rails_.end(), [](const Rail& rail) {
    return !rail.station->is_sound() || !rail.station->card().gid.empty();
  });
  const std::vector<std::uint32_t> positions =
      peers_.emplace(directory_, roster.cards, over_infiniband).own_positions();
  if (positions.size() < rails_.size()) {
    peers_.reset();
    return false;
  }
  for (std::size_t at = 0; at < rails_.size(); ++at) {
    Rail& rail = rails_[at];
    rail.position = positions[at];
    rail.prober.emplace(loop_, *rail.station, *peers_, rail.position, token_);
    if (rail.connector) rail.connector->take_calls_from(*peers_);
  }
  return true;
}

bool Agent::run_pass(const control::Pass& pass) {
  const bool allowed = pass.shares.size() == rails_.size() && pass.count <= most_probes_a_pair &&
                       pass.count % 2 == 0 && pass.rate > 0 && pass.rate <= highest_probe_rate &&
                       (pass.trial.tos == 0 || options_.classes.contains(pass.trial.tos));
  if (!allowed) return false;
  for (std::size_t at = 0; at < rails_.size(); ++at) {
    Rail& rail = rails_[at];
    rail.current = carriers_of(rail).has(pass.trial.carrier) ? &examiner_for(rail, pass.trial) : nullptr;
    if (rail.current == nullptr) continue;
    std::vector<std::uint32_t> to = IndexSet::from_ranges(pass.shares[at].to, peers_->size()).list();
    std::rotate(to.begin(), std::upper_bound(to.begin(), to.end(), rail.position), to.end());
    rail.current->begin(pass, std::move(to),
                        IndexSet::from_ranges(pass.shares[at].from, peers_->size()).list());
  }
  while (!loop_.interrupted() && !abandoned_()) {
    TimePoint next = never;
    for (Rail& rail : rails_) {
      if (rail.current != nullptr) next = std::min(next, rail.current->advance(Clock::now()));
    }
    if (next == never) break;
    loop_.run_until(abandoned_, next);
  }
  return true;
}

Examiner& Agent::examiner_for(Rail& rail, const Trial& trial) {
  std::unique_ptr<Examiner>& examiner = rail.examiners[trial];
  if (examiner) return *examiner;

  examiner = trial.carrier == Carrier::Connection ? examine_connections(*rail.connector)
             : trial.sizes                        ? examine_sizes(*rail.prober)
                                                  : examine_delivery(*rail.prober);
  return *examiner;
}

control::Collected Agent::collect(const control::Collect& terms) {
  const auto is_complete = [&] {
    return std::none_of(rails_.begin(), rails_.end(), [](const Rail& rail) {
      return rail.current != nullptr && rail.current->awaits_more();
    });
  };
  loop_.run_for(least_grace);
  loop_.run_until(is_complete, Clock::now() + std::min<Duration>(terms.grace_ms * 1ms, longest_grace));
  control::Collected collected;
  for (Rail& rail : rails_) {
    control::Standing& standing = collected.standings.emplace_back();
    if (Examiner* examiner = std::exchange(rail.current, nullptr))
      standing = examiner->end(terms.max_loss_ppm / 1e6);
    standing.carriers = carriers_of(rail);
  }
  return collected;
}

control::Summary Agent::summarize(const control::Summarize& terms) {
  control::Summary summary{.findings = findings()};
  for (std::uint32_t at = 0; at < rails_.size(); ++at) {
    for (const auto& [trial, examiner] : rails_[at].examiners) {
      SheetWriter writer(terms, rails_[at].position, peers_->size());
      examiner->summarize(writer);
      control::Sheet& sheet = summary.sheets.emplace_back(std::move(writer).finish());
      sheet.rail = at;
      sheet.trial = trial;
    }
  }
  return summary;
}

control::Carriers Agent::carriers_of(const Rail& rail) const {
  control::Carriers carriers = rail.station->carriers();
  if (rail.connector && rail.connector->port() != 0 && rail.station->is_sound())
    carriers.add(Carrier::Connection);
  return carriers;
}

Findings Agent::findings() const {
  Findings findings = findings_;
  for (const Rail& rail : rails_) {
    for (Finding& finding : rail.station->findings()) add_once(findings, std::move(finding));
  }
  if (peers_ && !peers_->refused_hosts().empty()) {
    std::vector<std::string> names;
    for (const std::uint32_t host : peers_->refused_hosts()) names.push_back(directory_[host].name);
    findings.push_back(
        error(cause::untested,
              fmt::format(
                  "Nothing was sent to {}: the address given for it is not one that this host's list allows.",
                  list_of(names)),
              "See that the name resolves alike on all hosts, or list its addresses with rails=."));
  }
  return findings;
}

}  // namespace cm
