#include "mesh/plan/checks.hpp"

namespace cm {
namespace {

using Effort = TrialSchedule::Effort;
using enum Step::Listing;

constexpr Trial unicast{Carrier::Datagram};
constexpr Trial multicast{Carrier::Multicast};

// A pair that is cut would only fail again, and slowly. Plain UDP may be filtered, so it cuts nothing.
PairSet uncut(const Known& known) {
  return known.usable - known.in(unicast, &Doubts::silent);
}

void add_unicast(std::vector<Step>& steps, const MeshOptions& options, Carrier base) {
  const auto all = [](const Known& known) { return known.usable; };
  const bool listed = options.wants(Check::Ud) || options.wants(Check::Pkey) ||
                      (options.wants(Check::Mtu) && base == Carrier::Datagram);
  // It goes first, since it also has the kernel find the neighbours without anyone waiting for it.
  steps.push_back({{Carrier::Udp},
                   all,
                   None,
                   base == Carrier::Udp ? Effort::Thorough : Effort::Glance,
                   base == Carrier::Udp});
  steps.push_back({unicast, all, listed ? AllPairs : None, Effort::Thorough, true});
  const auto few = [base](const Known& known) {
    const PairSet sound = known.usable & (known.heard({base}) - known.in({base}, &Doubts::losing));
    const PairSet mutual = sound & sound.reversed();
    const PairSet chosen = controls_for(mutual, mutual);
    return chosen | chosen.reversed();
  };
  steps.push_back(
      {.trial = {.carrier = base, .timed = true}, .pairs = few, .effort = Effort::Timing, .least_level = 1});
  for (const std::uint8_t tos : options.classes) {
    if (tos != 0) steps.push_back({{Carrier::Datagram, tos}, uncut, AllPairs, Effort::Usual, true});
  }
  if (!options.wants(Check::Mtu)) return;
  const Trial sizes{.carrier = base, .sizes = true};
  const auto mutual = [base](const Known& known) {
    const PairSet heard = known.heard({base});
    return known.usable & heard & heard.reversed();
  };
  const auto whole = [base, sizes](const Known& known) {
    return (known.usable & known.probed(sizes)) - known.in(sizes, &Doubts::doubtful) -
           known.in({base}, &Doubts::losing);
  };
  steps.push_back({sizes, mutual, listed ? None : AllPairs});
  steps.push_back({{.carrier = base, .full = true}, whole, base == Carrier::Datagram ? FollowUp : None});
}

// A connection needs both directions.
PairSet untroubled(const Known& known, std::uint8_t tos) {
  const Trial trial{Carrier::Datagram, tos};
  const PairSet troubled = known.in(trial, &Doubts::losing) | known.in(trial, &Doubts::silent);
  return known.usable - troubled - troubled.reversed();
}

void add_connections(std::vector<Step>& steps, const MeshOptions& options) {
  steps.push_back({{Carrier::Connection}, [](const Known& known) { return untroubled(known, 0); }, AllPairs});
  for (const std::uint8_t tos : options.classes) {
    if (tos == 0) continue;
    const auto connected = [tos](const Known& known) {
      return untroubled(known, tos) & known.heard({Carrier::Connection});
    };
    steps.push_back(
        {.trial = {Carrier::Connection, tos}, .pairs = connected, .listing = FollowUp, .least_level = 1});
  }
}

void add_multicast(std::vector<Step>& steps, const MeshOptions& options) {
  steps.push_back({multicast, uncut, AllPairs, Effort::Usual, true});
  for (const std::uint8_t tos : options.classes) {
    const auto heard = [tos](const Known& known) {
      return known.usable & known.heard(multicast) & known.heard({Carrier::Datagram, tos});
    };
    if (tos != 0) steps.push_back({{Carrier::Multicast, tos}, heard, FollowUp});
  }
  const auto whole = [](const Known& known) {
    return (known.usable & known.heard(multicast)) - known.in(multicast, &Doubts::losing) -
           known.in({.sizes = true}, &Doubts::doubtful) - known.in(unicast, &Doubts::losing);
  };
  steps.push_back({.trial = {.carrier = Carrier::Multicast, .full = true},
                   .pairs = whole,
                   .listing = FollowUp,
                   .least_level = 1});
}

}  // namespace

PairSet Known::probed(const Trial& trial) const {
  const auto found = done.find(trial);
  return found != done.end() ? found->second.pairs() : PairSet(usable.endpoints());
}

PairSet Known::in(const Trial& trial, PairSet Doubts::*which) const {
  const auto found = done.find(trial);
  return found != done.end() ? found->second.doubts().*which : PairSet(usable.endpoints());
}

std::vector<Step> steps_for(const MeshOptions& options, Carrier base) {
  std::vector<Step> steps;
  add_unicast(steps, options, base);
  if (options.wants(Check::Rc)) add_connections(steps, options);
  if (options.wants(Check::Multicast)) add_multicast(steps, options);
  return steps;
}

}  // namespace cm
