#include "diagnosis/group_silence.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.hpp"

namespace cm {
namespace {

class SilenceInquiry {
 public:
  explicit SilenceInquiry(const SilenceEvidence& evidence) : evidence_(evidence) {}

  std::optional<Finding> cause_for(const ListedGroup& member) const {
    if (std::optional<Finding> seen = from_sightings(member)) return seen;
    const ReversePathDrop* drop = member.source ? drop_of(*member.source) : nullptr;
    // The count is of all interfaces, and so no proof.
    const bool may_be_filtered = !evidence_.sightings && evidence_.filter_drops > 0;
    if (drop != nullptr && may_be_filtered) return reverse_path_finding(*drop).likely();
    if (const LocalAddress* other = member.source ? other_link_of(*member.source) : nullptr) {
      return error(cause::wrong_interface,
                   fmt::format("The source {} is on the network of {}, but this receiver joined on {}.",
                               member.source->text(), other->netdev, evidence_.netdev),
                   fmt::format("Join there, with -b {}.", other->address.text()))
          .with("interface", evidence_.netdev)
          .with("arrives_on", other->netdev)
          .likely();
    }
    if (drop != nullptr && evidence_.is_udp) {  // It would be dropped, if it came.
      Finding finding = reverse_path_finding(*drop);
      finding.severity = Severity::Warning;
      return finding;
    }
    if (member.source || !may_be_filtered || evidence_.rp_filter == 0) return std::nullopt;
    return error(
               cause::reverse_path_filter,
               fmt::format("rp_filter is {} on {}, and has dropped {} on this host during the run.",
                           evidence_.rp_filter, evidence_.netdev, count_of(evidence_.filter_drops, "packet")),
               fmt::format("Add a route to the sender through {}, or {}. With --source or CAP_NET_RAW, mckey "
                           "can tell more.",
                           evidence_.netdev, loosen_reverse_path(evidence_.netdev, evidence_.rp_filter)))
        .with("interface", evidence_.netdev)
        .with("rp_filter", evidence_.rp_filter)
        .likely();
  }

  std::string advice(Address::Family family) const {
    std::vector<std::string> others;
    for (const LocalAddress& local : evidence_.addresses) {
      if (local.up && local.netdev != evidence_.netdev && local.address.family() == family &&
          !local.address.is_loopback() && !local.is_link_local())
        others.push_back(fmt::format("{} ({})", local.address.text(), local.netdev));
    }
    std::string text;
    if (!others.empty()) {
      text = fmt::format(
          "This receiver joined on {}; if the traffic comes by another interface, give its address to -b: "
          "{}. ",
          evidence_.netdev, list_of(others));
    }
    if (evidence_.router) {
      text += fmt::format(
          "A sender beyond the router {} needs a TTL above the number of routers on the way, and many "
          "programs send with 1. ",
          evidence_.router->text());
    }
    return text;
  }

 private:
  const ReversePathDrop* drop_of(const Address& source) const {
    const auto found = std::ranges::find(evidence_.filtered, source, &ReversePathDrop::source);
    return found != evidence_.filtered.end() ? &*found : nullptr;
  }

  const LocalAddress* other_link_of(const Address& source) const {
    const LocalAddress* other = nullptr;
    for (const LocalAddress& local : evidence_.addresses) {
      if (!local.subnet_holds(source)) continue;
      if (local.netdev == evidence_.netdev) return nullptr;
      other = &local;
    }
    return other;
  }

  std::optional<Finding> from_sightings(const ListedGroup& member) const {
    if (!evidence_.sightings) return std::nullopt;
    const auto is_wanted = [&](const TappedPacket& seen) {
      return !member.source || member.source->gid() == seen.source;
    };
    const auto likeness = [&](const TappedPacket& seen) {
      return std::tuple(is_wanted(seen), seen.port == member.port, seen.netdev == evidence_.netdev);
    };
    const TappedPacket* best = nullptr;
    for (auto seen = evidence_.sightings->lower_bound({member.group.gid()});
         seen != evidence_.sightings->end() && seen->group == member.group.gid(); ++seen) {
      if (best == nullptr || likeness(*seen) > likeness(*best)) best = &*seen;
    }
    if (best == nullptr) return std::nullopt;
    const Address source = Address::from_gid(best->source);
    const std::string arrives =
        fmt::format("{} arrives from {} on {}", member.group.text(), source.text(), best->netdev);
    const auto [from_wanted, to_port, on_interface] = likeness(*best);
    if (!from_wanted) {
      // Another receiver may have asked for that source, so this does not replace the silence.
      return warning(cause::parameter_mismatch,
                     fmt::format("{}, but this receiver asked for {}.", arrives, member.source->text()),
                     fmt::format("If that is the sender, give --source {}.", source.text()));
    }
    if (!to_port) {
      return warning(
          cause::parameter_mismatch,
          fmt::format("{}, but for UDP port {}, not {}.", arrives, best->port, member.port.value_or(0)),
          fmt::format("If that is the traffic that you want, give {}--port {}.",
                      evidence_.is_udp ? "" : "-P ip ", best->port));
    }
    if (!on_interface) return arrives_elsewhere(arrives, *best);
    if (const ReversePathDrop* drop = drop_of(source)) return reverse_path_finding(*drop);
    return error(cause::no_traffic,
                 fmt::format("{}, but this host does not pass it on to the receiver.", arrives),
                 evidence_.is_udp ? "Look for a rule of this host's firewall (nft list ruleset), and for "
                                    "checksum errors (nstat)."
                                  : "Look for a firewall rule for UDP port 4791, and check that the sender "
                                    "has the same port space and a size that fits.")
        .likely();
  }

  Finding arrives_elsewhere(const std::string& arrives, const TappedPacket& seen) const {
    const auto local = std::ranges::find_if(evidence_.addresses, [&](const LocalAddress& one) {
      return one.netdev == seen.netdev && one.address.gid().is_ipv4() == seen.group.is_ipv4() &&
             !one.is_link_local();
    });
    return error(
               cause::wrong_interface,
               fmt::format("{}, but this receiver joined on {}.", arrives, evidence_.netdev),
               local != evidence_.addresses.end()
                   ? fmt::format("Join there, with -b {}. If it should come by {} too, look at that network.",
                                 local->address.text(), evidence_.netdev)
                   : fmt::format("Give {} an address, and name that with -b.", seen.netdev))
        .with("interface", evidence_.netdev)
        .with("arrives_on", seen.netdev);
  }

  const SilenceEvidence& evidence_;
};

}  // namespace

SilenceCauses explain_silence(std::span<const ListedGroup> silent, const SilenceEvidence& evidence) {
  const SilenceInquiry inquiry(evidence);
  SilenceCauses causes{.explain_all = true, .advice = inquiry.advice(silent.front().group.family())};
  std::map<std::pair<Severity, std::string>, std::pair<Finding, std::vector<Address>>> by_cause;
  for (const ListedGroup& member : silent) {
    const std::optional<Finding> found = inquiry.cause_for(member);
    if (!found || found->severity != Severity::Error) causes.explain_all = false;
    if (!found) continue;
    const auto entry =
        by_cause.try_emplace({found->severity, found->cause}, *found, std::vector<Address>()).first;
    entry->second.second.push_back(member.group);
  }
  for (auto& [kind, entry] : by_cause) {
    entry.first.evidence.push_back({"groups", ranges_of(entry.second, 16)});
    causes.findings.push_back(std::move(entry.first));
  }
  return causes;
}

Findings find_partial_receivers(std::span<const Address> groups,
                                const std::map<std::string, std::set<Gid>>& answered) {
  Findings findings;
  for (const auto& [host, heard] : answered) {
    std::vector<Address> missing;
    std::ranges::copy_if(groups, std::back_inserter(missing),
                         [&heard = heard](const Address& group) { return !heard.contains(group.gid()); });
    if (missing.empty()) continue;
    findings.push_back(
        error(cause::group_limit,
              fmt::format("{} answered on {} of {} groups, and not on {}.", host,
                          groups.size() - missing.size(), groups.size(), ranges_of(missing)),
              "Check that it was given the same groups. Then look for a filter or a limit on groups at "
              "its switch port; its own output tells whether they reach the host.")
            .with("groups_carried", groups.size() - missing.size())
            .with("groups", ranges_of(missing, 16))
            .on({host})
            .likely());
  }
  return findings;
}

Finding hop_limit_stops_multicast(std::uint8_t hop_limit, const Address& router, bool misses_receivers) {
  Draft finding =
      (misses_receivers && hop_limit == 1 ? error : warning)(
          cause::ttl_too_low,
          hop_limit == 1
              ? fmt::format("With --hop-limit 1, no receiver beyond the router {} can hear this sender.",
                            router.text())
              : fmt::format("With --hop-limit {}, only receivers at most {} away can hear this sender.",
                            hop_limit, count_of(hop_limit - 1U, "router")),
          "If a receiver is further away, raise --hop-limit, or leave it out for 64.")
          .with("hop_limit", hop_limit)
          .with("router", router.text());
  if (misses_receivers) finding.confidence = Confidence::Likely;
  return finding;
}

}  // namespace cm
