#include "diagnosis/rails.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/cause.hpp"
#include "core/text.hpp"
#include "diagnosis/by_value.hpp"
#include "diagnosis/settings.hpp"

namespace cm {
namespace {

class RailComparison {
 public:
  explicit RailComparison(const Survey& survey) : survey_(survey) {
    for (const SurveyedHost& host : survey.hosts) {
      for (const std::uint32_t index : host.endpoints) rails_[survey.endpoints[index].rail].push_back(index);
    }
  }

  Findings run() && {
    for (const auto& [rail, members] : rails_) {
      // Of two hosts, the one with more is taken as right.
      if (2 * members.size() >= survey_.hosts.size()) find_hosts_without(rail, members);
    }
    find_hosts_below_expected();
    find_ports_left_out();
    return std::move(findings_);
  }

 private:
  const Endpoint& usual_port_of(const Members& members) const {
    std::map<std::string, Members> by_name;
    for (const std::uint32_t index : members)
      by_name[port_name_of(survey_.endpoints[index].endpoint)].push_back(index);
    const auto most =
        std::ranges::max_element(by_name, {}, [](const auto& entry) { return entry.second.size(); });
    return survey_.endpoints[most->second.front()].endpoint;
  }

  // What became of the port on a host that has it on no rail.
  std::string fate_of(const std::string& port, const SurveyedHost& host) {
    for (const SparePort& spare : host.spare) {
      if (port_name_of(spare.endpoint) != port) continue;
      named_spares_.insert(&spare);
      return !spare.is_active                           ? "is down"
             : host.choice == SurveyedHost::Choice::All ? "has no IP address"
                                                        : "is not among the rails to test";
    }
    const auto has_the_name = [&](std::uint32_t index) {
      return port_name_of(survey_.endpoints[index].endpoint) == port;
    };
    return std::ranges::any_of(host.endpoints, has_the_name) ? "is on another rail" : "was not found";
  }

  void find_hosts_without(std::uint32_t rail, const Members& members) {
    const Endpoint& usual = usual_port_of(members);
    const std::string port = port_name_of(usual);
    std::map<std::pair<Severity, std::string>, Culprits> by_fate;
    for (const SurveyedHost& host : survey_.hosts) {
      if (std::ranges::any_of(host.endpoints,
                              [&](std::uint32_t index) { return survey_.endpoints[index].rail == rail; }))
        continue;
      const bool fails = host.choice == SurveyedHost::Choice::All || survey_.expected_rails;
      const std::string fate = fate_of(port, host);
      Culprits& lacking = by_fate[{fails ? Severity::Error : Severity::Warning, fate}];
      lacking.hosts.push_back(host.name);
      if (fate != "is on another rail") lacking.endpoints.push_back(host.name + '/' + port);
      named_hosts_.insert(&host);
    }
    for (auto& [key, lacking] : by_fate) {
      const std::string message =
          fmt::format("A rail that {} is missing on {}, where {} {}. On {} it is {}{}.",
                      members.size() > 1 ? fmt::format("{} hosts have", members.size()) : "1 host has",
                      list_of(lacking.hosts), port, key.second, usual.host, port,
                      usual.address.empty() ? "" : ", at " + usual.address);
      Draft finding = error(cause::rail_missing, message, advice_for(cause::rail_missing))
                          .with("device", port)
                          .with("hosts_with_it", members.size())
                          .on_ports(std::move(lacking));
      finding.severity = key.first;
      if (2 * members.size() == survey_.hosts.size() && !survey_.expected_rails)
        finding.confidence = Confidence::Likely;
      findings_.push_back(std::move(finding));
    }
  }

  // When most hosts lack a rail, only the user's count shows it.
  void find_hosts_below_expected() {
    std::map<std::vector<std::string>, std::vector<std::string>> by_ports;
    for (const SurveyedHost& host : survey_.hosts) {
      if (host.endpoints.size() >= survey_.expected_rails.value_or(0) || named_hosts_.contains(&host))
        continue;
      std::vector<std::string> ports;
      ports.reserve(host.endpoints.size());
      for (const std::uint32_t index : host.endpoints)
        ports.push_back(port_name_of(survey_.endpoints[index].endpoint));
      by_ports[ports].push_back(host.name);
    }
    for (const auto& [ports, hosts] : by_ports) {
      findings_.push_back(
          error(cause::rail_missing,
                fmt::format("Of {} expected, only {} found on {}: {}.",
                            count_of(*survey_.expected_rails, "rail"),
                            ports.size() == 1 ? "1 was" : fmt::format("{} were", ports.size()),
                            list_of(hosts), list_of(ports, 16)),
                advice_for(cause::rail_missing))
              .with("rails", ports.size())
              .with("expected_rails", *survey_.expected_rails)
              .on(hosts));
    }
  }

  // Under `ip`, other interfaces are everywhere, and few are meant as rails.
  void find_ports_left_out() {
    struct LeftOut {
      std::set<std::string, decltype(&is_earlier_device)> ports{is_earlier_device};
      std::vector<std::string> hosts;
    };
    std::map<SurveyedHost::Choice, LeftOut> by_choice;
    for (const SurveyedHost& host : survey_.hosts) {
      for (const SparePort& spare : host.spare) {
        if (!spare.is_active || host.choice == SurveyedHost::Choice::Listed ||
            named_spares_.contains(&spare) || spare.endpoint.transport == name_of(Transport::Ip))
          continue;
        LeftOut& left_out = by_choice[host.choice];
        left_out.ports.insert(port_name_of(spare.endpoint));
        if (left_out.hosts.empty() || left_out.hosts.back() != host.name) left_out.hosts.push_back(host.name);
      }
    }
    for (const auto& [choice, left_out] : by_choice) {
      const bool by_name = choice == SurveyedHost::Choice::ByName;
      const std::vector<std::string> ports(left_out.ports.begin(), left_out.ports.end());
      findings_.push_back(
          warning(
              cause::untested,
              fmt::format(
                  "Active ports were not tested: {}, on {}. {}", list_of(ports, 12), list_of(left_out.hosts),
                  by_name ? "With no rails given, a host tests only the port that has its name's address."
                          : "They have no IP address, or are not InfiniBand, RoCE or iWARP."),
              by_name ? "Add --rails all, or name the ports to test with --rails."
                      : "Give each an address, or name the ports to test with --rails. On InfiniBand, `-P "
                        "scm` needs no address.")
              .with("ports", list_of(ports, most_ports_named)));
    }
  }

  static constexpr std::size_t most_ports_named = 64;

  const Survey& survey_;
  std::map<std::uint32_t, Members> rails_;
  std::set<const SurveyedHost*> named_hosts_;
  std::set<const SparePort*> named_spares_;
  Findings findings_;
};

}  // namespace

Findings compare_rails(const Survey& survey) {
  return RailComparison(survey).run();
}

std::vector<Endpoint> ports_left_out(const Survey& survey) {
  std::vector<Endpoint> ports;
  for (const SurveyedHost& host : survey.hosts) {
    for (const SparePort& spare : host.spare) {
      if (!spare.is_active) continue;
      Endpoint& port = ports.emplace_back(spare.endpoint);
      port.host = host.name;
      port.name = host.name + '/' + port_name_of(port);
    }
  }
  return ports;
}

}  // namespace cm
