#include "mesh/plan/load_plan.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "diagnosis/settings.hpp"
#include "mesh/plan/load_result.hpp"

namespace cm {
namespace {

constexpr std::uint32_t most_rate_retests = 4;
constexpr std::size_t incast_senders = 3;
// An incast offers so many times what its receiver can take. Datagrams of a pair go no faster than so many
// times the rail's best, since what a switch drops only costs the sender's processor.
constexpr double overload = 2;

// A pair that fails without load would only fail again.
PairSet troubled_pairs(const Survey& survey) {
  PairSet troubled(static_cast<std::uint32_t>(survey.endpoints.size()));
  for (const auto& [trial, result] : survey.trials) {
    if (trial.carrier == Carrier::Multicast || trial.carrier == Carrier::Udp) continue;
    for (const Symptom symptom : {Symptom::Blocked, Symptom::Stopped, Symptom::Uneven, Symptom::Short}) {
      troubled = std::move(troubled) | result[symptom];
    }
  }
  return troubled | troubled.reversed();
}

}  // namespace

LoadPlan::LoadPlan(const MeshOptions& options, const Layout& layout, Survey unloaded, FloodRounds& rounds)
    : options_(options),
      layout_(layout),
      unloaded_(std::move(unloaded)),
      rounds_(rounds),
      troubled_(troubled_pairs(unloaded_)) {
  found_.damaged = PairSet(troubled_.endpoints());
  std::set<std::uint8_t> classes = options.classes;
  classes.insert(0);
  classes_.assign(classes.begin(), classes.end());
  // Applications' traffic is in a class of its own where there is one, and class 0 may have only a share of a
  // link.
  tos_ = class_of_rates_ = classes_[classes_.size() > 1 ? 1 : 0];
}

std::optional<Round> LoadPlan::next_round() {
  if (phase_ == Phase::Start) {
    phase_ = Phase::Open;
    return rounds_.open_round();
  }
  if (std::optional<Round> round = rounds_.count_round()) return round;
  for (Bout& bout : rounds_.take_finished()) {
    for (const Bout::Stream& stream : bout.streams) {
      if (stream.counted.corrupt > 0) found_.damaged.add(stream.from, bout.to);
      if (found_.failure.empty()) found_.failure = stream.sent.failure;
    }
    if (bout.has_run()) phase_ == Phase::Rates ? note_rate(bout) : note_incast(std::move(bout));
  }
  std::vector<Bout> bouts;
  while (phase_ != Phase::Over && (bouts = rounds_.pick(waiting_)).empty()) plan_next_phase();
  if (bouts.empty()) return std::nullopt;

  if (phase_ == Phase::Incast) {
    const bool counts_loss =
        std::ranges::any_of(bouts, [&](const Bout& bout) { return must_be_lossless(bout.to); });
    return rounds_.send_round(std::move(bouts), {tos_, true, counts_loss},
                              fmt::format("under load: incast with TOS {}", tos_));
  }
  for (Bout& bout : bouts) {
    if (!bout.is_connected)
      bout.streams.front().most_gbps = overload * highest_gbps_[layout_.endpoints[bout.to].rail];
  }
  const std::string progress =
      fmt::format("under load: the rate of {} pairs{}", bouts.size(), retests_ > 0 ? " again" : "");
  return rounds_.send_round(std::move(bouts), {tos_}, progress);
}

void LoadPlan::plan_next_phase() {
  if (phase_ == Phase::Open) {
    phase_ = Phase::Rates;
    return plan_rates();
  }
  if (phase_ == Phase::Rates && plan_retests()) return;
  phase_ = plan_incasts() ? Phase::Incast : Phase::Over;
}

bool LoadPlan::can_load(std::uint32_t from, std::uint32_t to) const {
  return from != to && rounds_.port(from).is_ready && rounds_.port(to).is_ready && !troubled_.has(from, to) &&
         layout_.contacts[from].host != layout_.contacts[to].host;
}

void LoadPlan::add_pair(std::uint32_t from, std::uint32_t to) {
  const bool connects = layout_.contacts[from].carriers.has(Carrier::Connection) &&
                        layout_.contacts[to].carriers.has(Carrier::Connection);
  if (connects || (rounds_.port(from).qpn != 0 && rounds_.port(to).qpn != 0))
    waiting_.push_back({to, {{from}}, connects});
}

// The ports that it can load: those of its pool from the next one on, and then a few others of its rail.
std::vector<std::uint32_t> LoadPlan::partners_of(std::uint32_t port,
                                                 const std::vector<std::uint32_t>& pool) const {
  constexpr std::size_t enough = 16;
  std::vector<std::uint32_t> partners;
  const auto consider = [&](std::uint32_t other) {
    if (found_.meant.has(other) && can_load(port, other) && std::ranges::count(partners, other) == 0)
      partners.push_back(other);
  };
  const auto place = static_cast<std::size_t>(std::ranges::find(pool, port) - pool.begin());
  for (std::size_t step = 1; step < pool.size() && partners.size() < enough; ++step)
    consider(pool[(place + step) % pool.size()]);
  const std::uint32_t size = troubled_.endpoints();
  for (std::uint32_t step = 1; step < size && partners.size() < enough; ++step) {
    if (layout_.endpoints[(port + step) % size].rail == layout_.endpoints[port].rail)
      consider((port + step) % size);
  }
  return partners;
}

void LoadPlan::plan_rates() {
  PairSet pairs(troubled_.endpoints());
  layout_.planned.for_each([&](std::uint32_t from, std::uint32_t to) {
    if (!can_load(from, to)) return;
    found_.meant.add(from);
    if (options_.pairing.mode == Pairing::Mode::All) pairs.add(from, to);
  });
  for (const std::vector<std::uint32_t>& pool : pools_of(unloaded_, found_.meant)) {
    for (const std::uint32_t port : pool) {
      const std::vector<std::uint32_t> partners = partners_of(port, pool);
      if (!partners.empty()) pairs.add(port, partners.front());
    }
  }
  (pairs | pairs.reversed()).for_each([&](std::uint32_t from, std::uint32_t to) { add_pair(from, to); });
}

// One more flood for each doubtful side, with a good partner that no other side needs.
bool LoadPlan::plan_retests() {
  if (retests_ == most_rate_retests) return false;
  ++retests_;
  const PortRates rates(unloaded_, found_);
  IndexSet taken;
  for (const PortSide side : rates.sides()) {
    if (rates.standing(side) == PortRates::Standing::Good ||
        rates.standing(side) == PortRates::Standing::Slow)
      continue;
    const std::vector<std::uint32_t>& pool = rates.pool(side.port);
    const std::vector<std::uint32_t> partners = partners_of(side.port, pool);
    if (partners.empty()) continue;
    // A good port elsewhere may clear it. If that has been tried, its like partner shows whether the rate is
    // steady.
    const auto worth = [&](std::uint32_t other) {
      const bool is_like = std::ranges::binary_search(pool, other);
      const bool is_good = rates.is_good(side.facing(other));
      return std::tuple(is_good && (is_like || retests_ == 1), is_like, !taken.has(other));
    };
    const std::uint32_t partner = std::ranges::max(partners, {}, worth);
    taken.add(partner);
    side.sends ? add_pair(side.port, partner) : add_pair(partner, side.port);
  }
  return !waiting_.empty();
}

void LoadPlan::note_rate(const Bout& bout) {
  const Throughput& flood = found_.rates.emplace_back(throughput_of(bout, tos_));
  double& highest = highest_gbps_[layout_.endpoints[bout.to].rail];
  highest = std::max(highest, flood.gbps);
  // Our own limit was in the way, and it has now risen.
  constexpr double fastest_gbps = 1e4;
  const double most = bout.streams.front().most_gbps;
  if (most > 0 && most < fastest_gbps && flood.gbps > 0.8 * most) add_pair(flood.from, flood.to);
}

bool LoadPlan::must_be_lossless(std::uint32_t port) const {
  const bool was_named = options_.classes.empty() || options_.classes.contains(tos_);
  return is_on_infiniband(layout_.endpoints[port].endpoint) || (options_.lossless && was_named);
}

bool LoadPlan::plan_incasts() {
  if (classes_.empty()) return false;
  tos_ = classes_.front();
  classes_.pop_front();
  incast_to_.clear();
  const PortRates rates(unloaded_, found_);
  const auto rate_of = [&](PortSide side) {
    return rates.best(side) != nullptr ? rates.best(side)->gbps : 0;
  };
  // Loss that needs no load has a finding of its own.
  const TrialResult* probed = unloaded_.find({Carrier::Datagram});
  receive_gbps_.resize(troubled_.endpoints());
  found_.meant.for_each([&](std::uint32_t to) {
    Bout bout{to};
    receive_gbps_[to] = rate_of({to, false});
    for (const std::uint32_t from : partners_of(to, rates.pool(to))) {
      if (bout.streams.size() < incast_senders && rounds_.port(from).qpn != 0 && rate_of({from, true}) > 0 &&
          probed != nullptr && !(*probed)[Symptom::Lossy].has(from, to))
        bout.streams.push_back({from});
    }
    // No sender offers more than its own link takes, so what is dropped is dropped beyond it.
    for (Bout::Stream& stream : bout.streams)
      stream.most_gbps = std::min(overload * receive_gbps_[to] / static_cast<double>(bout.streams.size()),
                                  least_rate_share * rate_of({stream.from, true}));
    if (!bout.streams.empty() && rounds_.port(to).qpn != 0 && receive_gbps_[to] > 0)
      waiting_.push_back(std::move(bout));
  });
  return true;
}

// A loss counts when it has come twice.
void LoadPlan::note_incast(Bout bout) {
  SurveyedIncast incast = incast_of(bout, tos_, receive_gbps_[bout.to]);
  incast.must_be_lossless = must_be_lossless(bout.to);
  const auto [place, is_first] = incast_to_.try_emplace(bout.to, found_.incasts.size());
  if (!is_first) {
    found_.incasts[place->second] = std::move(incast);
    return;
  }
  const bool is_doubtful = incast.must_be_lossless && !std::exchange(incast.losing, {}).empty();
  found_.incasts.push_back(std::move(incast));
  if (!is_doubtful) return;
  for (Bout::Stream& stream : bout.streams) stream = {stream.from, stream.most_gbps};
  waiting_.push_back(std::move(bout));
}

}  // namespace cm
