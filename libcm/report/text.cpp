#include "report/text.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.hpp"

namespace cm {
namespace {

// One value of a flow: its column in a table, and its words in a line.
struct Cell {
  const char* heading;
  const char* phrase;
  std::string value;  // Empty when it was not measured.
};

template <class Number>
std::string cell(const std::optional<Number>& value) {
  if (!value) return "";
  if constexpr (std::floating_point<Number>) {
    return figure(*value);
  } else {
    return std::to_string(*value);
  }
}

// For the counts that only explain a fault.
std::string cell_unless_zero(const std::optional<std::uint64_t>& count) {
  return count == 0U ? "" : cell(count);
}

std::vector<Cell> identity_cells(const Flow& flow) {
  return {{"from", "from {}", printable(flow.from)},
          {"to", "to {}", printable(flow.to)},
          {"group", "on {}", flow.group == flow.to ? "" : printable(flow.group)}};
}

std::vector<Cell> measured_cells(const Flow& flow) {
  const auto trip = [&](auto RoundTrips::*percentile) {
    return flow.rtt_us ? cell(std::optional<double>((*flow.rtt_us).*percentile)) : "";
  };
  const auto of_feed = [&](auto FeedFigures::*member) {
    return flow.feed ? cell(std::optional((*flow.feed).*member)) : "";
  };
  return {
      {"port", "port {}", cell(flow.group_port)},
      {"packets", "{} packets", of_feed(&FeedFigures::packets)},
      {"tos", "tos {}", flow.tos == 0U ? "" : cell(flow.tos)},
      {"sl", "sl {}", flow.sl == 0U ? "" : cell(flow.sl)},
      {"bytes", "size {}", cell(flow.size)},
      {"sent", "sent {}", cell(flow.sent)},
      {"received", "received {}", cell(flow.received)},
      {"lost", "lost {}", cell(flow.lost)},
      {"overrun", "{} of them at a full receive queue", cell_unless_zero(flow.lost_in_receiver)},
      {"dup", "duplicated {}", cell(flow.duplicated)},
      {"reord", "reordered {}", cell(flow.reordered)},
      {"corrupt", "corrupt {}", cell(flow.corrupt)},
      {"unverified", "unverified {}", cell(flow.unverified)},
      {"pre-join", "{} sent before the join", cell_unless_zero(flow.sent_before_join)},
      {"resent", "resent {}", cell_unless_zero(flow.retransmissions)},
      {"msg/s", "{} msg/s", cell(flow.messages_per_second)},
      {"Gb/s", "{} Gb/s", flow.gbps ? fmt::format("{:.3g}", *flow.gbps) : ""},
      {"Mbit/s", "{} Mbit/s", flow.feed && flow.bits_per_second ? figure(*flow.bits_per_second / 1e6) : ""},
      {"malformed", "malformed {}", of_feed(&FeedFigures::malformed)},
      {"restarts", "restarts {}", of_feed(&FeedFigures::restarts)},
      {"first ms", "first after {} ms", of_feed(&FeedFigures::first_packet_ms)},
      {"gap ms", "longest gap {} ms", of_feed(&FeedFigures::longest_gap_ms)},
      {"burst", "largest burst {}", of_feed(&FeedFigures::largest_burst)},
      {"ttl", "TTL {}", of_feed(&FeedFigures::ttl)},
      {"join ms", "joined in {} ms", cell(flow.join_ms)},
      {"path MTU", "path MTU {}", cell(flow.path_mtu)},
      {"rtt us p50", "round trip p50 {} us", trip(&RoundTrips::p50)},
      {"p90", "p90 {} us", trip(&RoundTrips::p90)},
      {"p99", "p99 {} us", trip(&RoundTrips::p99)},
      {"p99.9", "p99.9 {} us", trip(&RoundTrips::p99_9)},
      {"p99.99", "p99.99 {} us", trip(&RoundTrips::p99_99)},
      {"max", "max {} us", trip(&RoundTrips::max)}};
}

std::string phrases(const std::vector<Cell>& cells, std::string_view separator) {
  std::string text;
  for (const Cell& part : cells) {
    if (part.value.empty()) continue;
    text += text.empty() ? "" : separator;
    text += fmt::format(fmt::runtime(part.phrase), part.value);
  }
  return text;
}

}  // namespace

std::string_view name_of(Severity severity) {
  return severity == Severity::Error ? "error" : "warning";
}

std::string_view name_of(Confidence confidence) {
  return confidence == Confidence::Proven ? "proven" : "likely";
}

std::string figure(double value) {
  return fmt::format("{:.{}f}", value, value >= 100 || value == 0 ? 0 : value >= 10 ? 1 : 2);
}

std::string finding_title(const Finding& finding) {
  std::vector<std::string> suspects = finding.hosts;
  for (const Link& link : finding.links) suspects.push_back(link.from + " > " + link.to);
  return fmt::format("{}{}{}{}", finding.cause, suspects.empty() ? "" : " on ",
                     list_of(suspects, most_named_suspects),
                     finding.confidence == Confidence::Likely ? " (likely)" : "");
}

std::string evidence_text(const Evidence& fact) {
  if (const auto* real = std::get_if<double>(&fact.value)) return fmt::format("{}: {:g}", fact.name, *real);
  return std::visit([&](const auto& value) { return fmt::format("{}: {}", fact.name, value); }, fact.value);
}

std::string findings_text(std::span<const Finding> findings, std::string_view prefix) {
  std::string text;
  const auto add_line = [&](const std::string& line) { text += printable(line) + '\n'; };
  for (const Finding& finding : findings) {
    add_line(fmt::format("{}{}: {}: {}", prefix, name_of(finding.severity), finding_title(finding),
                         finding.message));
    for (const Evidence& fact : finding.evidence) add_line("    " + evidence_text(fact));
    if (!finding.fix.empty()) add_line("    fix: " + finding.fix);
  }
  return text;
}

std::string flow_name(const Flow& flow) {
  return phrases(identity_cells(flow), " ") + (flow.tos > 0U ? fmt::format(", tos {}", *flow.tos) : "") +
         (flow.size ? fmt::format(", size {}", *flow.size) : "");
}

std::string flow_line(const Flow& flow) {
  const std::string identity = phrases(identity_cells(flow), " ");
  const std::string measured = phrases(measured_cells(flow), ", ");
  return identity + (identity.empty() || measured.empty() ? "" : ": ") + measured;
}

std::string outage_lines(const Flow& flow) {
  std::string text;
  for (const Outage& outage : flow.outages) {
    text += fmt::format("    outage at {:.3f} s for {:.3f} s{}\n", outage.start_seconds,
                        outage.length_seconds, outage.lost ? fmt::format(", lost {}", *outage.lost) : "");
  }
  return text;
}

std::string flow_table(std::span<const Flow> flows) {
  if (flows.empty()) return "";
  const bool kinds_differ =
      std::any_of(flows.begin(), flows.end(), [&](const Flow& flow) { return flow.kind != flows[0].kind; });
  const bool pkeys_differ = std::ranges::any_of(flows, [&](const Flow& flow) {
    return flow.pkey.value_or(Pkey{}).partition() != flows[0].pkey.value_or(Pkey{}).partition();
  });
  std::size_t left_aligned = 0;
  const auto row_of = [&](const Flow& flow) {
    std::vector<Cell> row = identity_cells(flow);
    row.insert(row.begin(), {"kind", "", std::string(kinds_differ ? name_of(flow.kind) : "")});
    row.push_back({"pkey", "", pkeys_differ && flow.pkey ? flow.pkey->text() : ""});
    left_aligned = row.size();
    for (Cell& part : measured_cells(flow)) row.push_back(std::move(part));
    return row;
  };

  // One very long name must not widen every row.
  constexpr std::size_t widest = 64;
  std::vector<Cell> headings = row_of(flows[0]);
  for (Cell& heading : headings) heading.value = heading.heading;
  std::vector<std::size_t> widths(headings.size());
  for (const Flow& flow : flows) {
    const std::vector<Cell> row = row_of(flow);
    for (std::size_t at = 0; at < row.size(); ++at) {
      if (row[at].value.empty()) continue;
      widths[at] = std::max({widths[at], std::min(row[at].value.size(), widest), headings[at].value.size()});
    }
  }

  std::string text;
  const auto add_row = [&](const std::vector<Cell>& row) {
    for (std::size_t at = 0; at < row.size(); ++at) {
      if (widths[at] == 0) continue;
      const std::string& value = row[at].value.empty() ? "-" : row[at].value;
      text += fmt::format(fmt::runtime(at < left_aligned ? "{:<{}}  " : "{:>{}}  "), value, widths[at]);
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  };
  add_row(headings);
  for (const Flow& flow : flows) add_row(row_of(flow));
  return text;
}

}  // namespace cm
