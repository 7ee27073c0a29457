#include "report/port_table.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.hpp"
#include "report/html.hpp"

namespace cm {
namespace {

constexpr std::size_t most_open_ports = 32;

std::string pairs_text(const auto& named) {
  std::string text;
  for (const auto& [name, value] : named) text += fmt::format("{}={} ", name, value);
  return text;
}

std::vector<std::string> cells_of(const Endpoint& endpoint) {
  std::string pkeys;
  for (const Pkey pkey : endpoint.pkeys) pkeys += pkey.text() + ' ';
  const auto rate = [](const std::optional<double>& gbps) { return gbps ? rate_text(*gbps) : ""; };
  const auto delay = [](const std::optional<double>& ms) { return ms ? time_text(1000 * *ms) : ""; };
  return {endpoint.name,
          endpoint.device + (endpoint.port ? fmt::format(":{}", *endpoint.port) : ""),
          endpoint.transport,
          endpoint.address,
          endpoint.guid,
          endpoint.mac,
          endpoint.firmware,
          endpoint.far_end.name,
          endpoint.far_end.port,
          endpoint.link.text(),
          endpoint.link.pcie_text(),
          rate(endpoint.send_gbps),
          rate(endpoint.receive_gbps),
          endpoint.groups_carried ? std::to_string(*endpoint.groups_carried) : "",
          delay(endpoint.join_delay_ms),
          delay(endpoint.leave_delay_ms),
          endpoint.querier,
          endpoint.active_mtu ? std::to_string(*endpoint.active_mtu) : "",
          endpoint.pkey ? endpoint.pkey->text() : "",
          pkeys,
          endpoint.fec,
          endpoint.flow_control.pause,
          endpoint.flow_control.pfc,
          endpoint.flow_control.trust,
          pairs_text(endpoint.counters),
          pairs_text(endpoint.labels)};
}

}  // namespace

std::string endpoints_section(const std::vector<Endpoint>& endpoints) {
  if (endpoints.empty()) return "";
  std::vector<std::vector<std::string>> rows{
      {"name",  "device",   "transport",  "address",     "GUID",
       "MAC",   "firmware", "switch",     "switch port", "link",
       "PCIe",  "sends",    "receives",   "groups",      "join",
       "leave", "querier",  "active MTU", "pkey",        "pkey table",
       "FEC",   "pause",    "PFC",        "trust",       "counters that rose",
       "labels"}};
  std::ranges::transform(endpoints, std::back_inserter(rows), cells_of);
  return "<h2>Endpoints</h2>\n" +
         folded(count_of(endpoints.size(), "endpoint"), endpoints.size() <= most_open_ports, table(rows));
}

std::string incast_section(const std::vector<Incast>& incasts) {
  if (incasts.empty()) return "";
  std::vector<const Incast*> worst;
  worst.reserve(incasts.size());
  for (const Incast& incast : incasts) worst.push_back(&incast);
  std::ranges::stable_sort(worst, std::greater(),
                           [](const Incast* incast) { return std::pair(incast->lost, -incast->gbps); });
  worst.resize(std::min(worst.size(), most_open_ports));
  std::vector<std::vector<std::string>> rows{{"to", "TOS", "senders", "offered", "delivered", "fairness",
                                              "lost", "of them in the receiver", "median round trip",
                                              "limit"}};
  for (const Incast* incast : worst) {
    rows.push_back(
        {incast->to, std::to_string(incast->tos), std::to_string(incast->from.size()),
         rate_text(incast->offered_gbps), rate_text(incast->gbps), fmt::format("{:.2f}", incast->fairness),
         fmt::format("{} of {}", incast->lost, incast->sent), std::to_string(incast->lost_in_receiver),
         incast->rtt_us ? time_text(incast->rtt_us->p50) : "", std::string(name_of(incast->limited_by))});
  }
  return "<h2>Incast</h2>\n" +
         folded(fmt::format("{} of {}, the worst first", worst.size(), count_of(incasts.size(), "incast")),
                true, table(rows));
}

}  // namespace cm
