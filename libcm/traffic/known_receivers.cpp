#include "traffic/known_receivers.hpp"

#include <fmt/format.h>

#include "core/text.hpp"

namespace cm {
namespace {

constexpr std::size_t most_members = 1 << 16;

}  // namespace

KnownReceivers::KnownReceivers(std::size_t streams, std::uint8_t last_step, std::uint32_t wanted)
    : last_step_(last_step),
      wanted_(wanted),
      processes_(streams),
      short_streams_(streams),
      awaited_(streams) {}

void KnownReceivers::assume_one() {
  assumed_ = true;
  short_streams_ = 0;
  enrol(0, 0);
}

KnownReceivers::Member& KnownReceivers::enrol(std::uint64_t identity, std::size_t stream) {
  Member& member = members_[identity];
  member.round_trips.resize(last_step_ + 1);
  if (!member.accounts.contains(stream)) {
    member.accounts[stream] = {(2U << last_step_) - 1, std::vector<Tally>(last_step_ + 1)};
    ++awaited_[stream];
    ++all_awaited_;
  }
  return member;
}

KnownReceivers::Member* KnownReceivers::find(std::uint64_t identity) {
  const auto found = members_.find(assumed_ ? 0 : identity);
  return found != members_.end() ? &found->second : nullptr;
}

void KnownReceivers::take_answer(std::size_t stream, const Header& answer, const Origin& origin) {
  if (members_.size() >= most_members) return;
  Member& member = enrol(answer.extent, stream);
  member.name = origin.sender.host_text();
  member.join_time = Duration(answer.sequence);
  // A process with several QPs is one receiver.
  const bool is_new = heard_.emplace(stream, static_cast<std::uint32_t>(answer.extent >> 32)).second;
  if (is_new && ++processes_[stream] == wanted_) --short_streams_;
}

bool KnownReceivers::take_echo(const Header& echo, TimePoint now) {
  Member* member = find(echo.extent);
  if (member == nullptr || echo.step > last_step_) return false;
  member->round_trips[echo.step].add(time_since(echo.stamp, now) - Duration(echo.sequence));
  return true;
}

bool KnownReceivers::take_report(std::size_t stream, const Packet& report) {
  Member* member = find(report.header.extent);
  if (member == nullptr) return false;
  const auto found = member->accounts.find(stream);
  const std::uint32_t bit = 1U << report.header.step;
  if (found == member->accounts.end() || (found->second.awaited_steps & bit) == 0) return false;
  Account& account = found->second;
  account.tallies[report.header.step] = Tally::from_body(report.body);
  if ((report.header.flags & flag::farewell) != 0) member->left_early = true;
  account.awaited_steps &= ~bit;
  if (account.awaited_steps == 0) {
    --awaited_[stream];
    --all_awaited_;
  }
  return true;
}

std::uint32_t KnownReceivers::answered() const {
  return *std::min_element(processes_.begin(), processes_.end());
}

void KnownReceivers::report_shared_hosts(Outcome& outcome) const {
  if (wanted_ < 2) return;
  std::vector<std::set<std::string>> hosts(processes_.size());
  for (const auto& [identity, member] : members_) {
    for (const auto& [stream, account] : member.accounts) hosts[stream].insert(member.name);
  }
  for (std::size_t stream = 0; stream < hosts.size(); ++stream) {
    if (hosts[stream].size() >= std::min(wanted_, processes_[stream])) continue;
    const std::vector<std::string> names(hosts[stream].begin(), hosts[stream].end());
    return add_once(
        outcome.findings,
        warning(cause::host_missing,
                fmt::format("The {} receivers that answered are on only {}: {}.", processes_[stream],
                            count_of(names.size(), "host"), list_of(names)),
                "If each was to be on a host of its own, one is missing, and another runs mckey twice.")
            .likely()
            .with("answered", processes_[stream])
            .with("distinct_hosts", names.size()));
  }
}

std::map<std::string, std::set<std::size_t>> KnownReceivers::streams_by_host() const {
  std::map<std::string, std::set<std::size_t>> streams;
  for (const auto& [identity, member] : members_) {
    for (const auto& [stream, account] : member.accounts) streams[member.name].insert(stream);
  }
  return streams;
}

void KnownReceivers::add_flows(const Member& member, const std::string& name, const Account& account,
                               std::span<const Flow> steps, std::vector<Flow>& flows) {
  for (std::size_t step = 0; step < steps.size(); ++step) {
    const Flow& sent = steps[step];
    Flow flow{.kind = sent.kind,
              .from = sent.from,
              .to = name,
              .group = sent.group,
              .tos = sent.tos,
              .sl = sent.sl,
              .size = sent.size,
              .sent = sent.sent,
              .is_flood = sent.is_flood};
    if ((account.awaited_steps >> step & 1) == 0) account.tallies[step].fill(flow);
    if (member.join_time) flow.join_ms = to_seconds(*member.join_time) * 1000;
    flow.rtt_us = member.round_trips[step].round_trips();
    flows.push_back(std::move(flow));
  }
}

void KnownReceivers::report(std::span<const Flow> steps, std::span<const std::string> groups,
                            const Names& names, bool finished, Outcome& outcome) const {
  std::vector<const Member*> by_name;
  by_name.reserve(members_.size());
  for (const auto& [identity, member] : members_) by_name.push_back(&member);
  std::stable_sort(by_name.begin(), by_name.end(), [](const Member* first, const Member* second) {
    return std::pair(first->name.size(), std::string_view(first->name)) <
           std::pair(second->name.size(), std::string_view(second->name));
  });

  std::vector<std::string> silent;
  std::vector<std::string> early;
  for (const Member* member : by_name) {
    const std::string& name = assumed_ ? names.peer : member->name;
    Account all{.tallies = std::vector<Tally>(last_step_ + 1)};
    for (const auto& [stream, account] : member->accounts) {
      all.awaited_steps |= account.awaited_steps;
      for (std::size_t step = 0; step <= last_step_; ++step) all.tallies[step].add(account.tallies[step]);
      if (groups.empty()) continue;
      add_flows(*member, name, account, steps, outcome.flows);
      for (Flow& flow : std::span(outcome.flows).last(steps.size())) {
        flow.group = groups[stream];
        if (!flow.received) flow.sent.reset();  // It is that of all groups.
      }
    }
    if (groups.empty()) add_flows(*member, name, all, steps, outcome.flows);
    if (all.awaited_steps != 0 && (silent.empty() || silent.back() != name)) silent.push_back(name);
    if (member->left_early && (early.empty() || early.back() != name)) early.push_back(name);
    for (const Tally& tally : all.tallies) {
      if (tally.oversize > 0) {
        add_once(outcome.findings,
                 error(cause::parameter_mismatch,
                       fmt::format("{} expects smaller datagrams than this end sends.", name),
                       "Give both ends the same -S.")
                     .on({name}));
      }
      if (tally.outages > 0) {
        add_once(outcome.findings,
                 warning(cause::outage,
                         fmt::format("{} had {}, {:.2f} s in all.", name, count_of(tally.outages, "outage"),
                                     static_cast<double>(tally.outage_nanoseconds) / 1e9),
                         "Its own output has the start and length of each.")
                     .on({name}));
      }
    }
  }
  report_shared_hosts(outcome);
  if (!early.empty()) {
    add_once(
        outcome.findings,
        warning(cause::untested,
                fmt::format("{} left when the --duration given there had passed, so the rest of this run was "
                            "not measured there.",
                            list_of(early)),
                "Give --duration to the sender alone."));
  }
  if (!finished || silent.empty()) return;
  add_once(outcome.findings,
           error(cause::peer_lost, fmt::format("{} did not report what arrived.", list_of(silent)),
                 "Read the output there: the program has ended, or the path failed in one direction.")
               .on(silent));
}

}  // namespace cm
