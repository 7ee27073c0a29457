#include "report/heat_maps.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "core/quantile.hpp"
#include "core/text.hpp"
#include "diagnosis/latency.hpp"
#include "report/matrix.hpp"
#include "report/run_report.hpp"
#include "report/text.hpp"

namespace cm {
namespace {

// Past this, a cell is too small to point at and the page too large to mail.
constexpr std::size_t most_map_bins = 64;
constexpr std::size_t longest_label = 20;
constexpr std::size_t label_height = 12;

// Values up to `most` take `colour`. Each scale darkens as it worsens, so it reads without hue too.
struct Shade {
  double most;
  const char* colour;
  std::string meaning;
};

struct Measure {
  const char* title;
  const Flow* MatrixCell::*worst;
  std::function<double(const Flow&)> badness;
  std::function<std::string(const Flow&)> detail;
  std::vector<Shade> shades;
};

constexpr char healthy[] = "#bfe3d0";
constexpr char not_routed[] = "#d8dce3";

Measure loss_measure() {
  return {"Loss",
          &MatrixCell::lossiest,
          [](const Flow& flow) { return loss_of(flow).value(); },
          [](const Flow& flow) {
            return fmt::format("loss {}{}", percent(loss_of(flow).value()),
                               flow.received ? fmt::format(", received {}", *flow.received) : "");
          },
          {{0, healthy, "none"},
           {0.01, "#f7d154", "up to 1%"},
           {0.1, "#f0953a", "up to 10%"},
           {std::nextafter(1.0, 0.0), "#d6452b", "over 10%"},
           {1, "#6e0b24", "none arrived"}}};
}

// All that would not stand out has one colour, so that the jitter of an even fabric does not look like a
// pattern.
Measure latency_measure(const RunResult& run) {
  std::vector<double> trips;
  for (const Flow& flow : run.flows) {
    if (flow.rtt_us) trips.push_back(typical_round_trip(flow));
  }
  const double usual = outstanding_round_trip(quantile(trips, 0.5));
  const auto up_to = [](double most, const char* colour) {
    return Shade{most, colour, "up to " + time_text(most)};
  };
  return {"Latency",
          &MatrixCell::slowest,
          typical_round_trip,
          [](const Flow& flow) {
            const RoundTrips& own = *flow.rtt_us;
            return fmt::format("{}p50 {}, p99 {}, max {} µs",
                               own.min ? fmt::format("min {}, ", figure(*own.min)) : "", figure(own.p50),
                               figure(own.p99), figure(own.max));
          },
          {up_to(usual, healthy),
           up_to(3 * usual, "#9cc2e6"),
           up_to(10 * usual, "#4a84c4"),
           {0, "#122f63", "more"}}};
}

Measure bandwidth_measure(const RunResult& run) {
  std::vector<double> rates;
  for (const Flow& flow : run.flows) {
    if (flow.gbps) rates.push_back(*flow.gbps);
  }
  const auto from = [usual = quantile(rates, 0.5)](double share, const char* colour) {
    return Shade{-share * usual, colour, rate_text(share * usual) + " or more"};
  };
  return {"Bandwidth",
          &MatrixCell::thinnest,
          [](const Flow& flow) { return -*flow.gbps; },
          [](const Flow& flow) {
            return fmt::format("{}, limited by the {}", rate_text(*flow.gbps),
                               name_of(flow.limited_by.value_or(Limit::Path)));
          },
          {from(0.9, healthy), from(0.7, "#f7d154"), from(0.4, "#d6452b"), {0, "#6e0b24", "less"}}};
}

Measure mtu_measure(const RunResult& run) {
  // The ports count too: a path that is equally narrow everywhere must not look healthy.
  std::uint32_t best = 0;
  for (const Flow& flow : run.flows) best = std::max(best, flow.path_mtu.value_or(0));
  for (const Endpoint& endpoint : run.endpoints) best = std::max(best, endpoint.active_mtu.value_or(0));
  const auto from = [](std::uint32_t least, const char* colour, const char* words) {
    return Shade{-static_cast<double>(least), colour, fmt::format("{} {}", least, words)};
  };
  return {"Path MTU",
          &MatrixCell::narrowest,
          [](const Flow& flow) { return -static_cast<double>(*flow.path_mtu); },
          [](const Flow& flow) { return fmt::format("path MTU {} bytes", *flow.path_mtu); },
          {from(best, healthy, "bytes"),
           from(best / 2, "#b99ad6", "or more"),
           from(best / 4, "#8453b5", "or more"),
           {0, "#431a70", "less"}}};
}

const char* colour_of(const Measure& measure, const Flow& flow) {
  const double value = measure.badness(flow);
  const auto shade = std::find_if(measure.shades.begin(), measure.shades.end() - 1,
                                  [&](const Shade& candidate) { return value <= candidate.most; });
  return shade->colour;
}

// The size of a cell and of the margins, and the names along the axes, which all maps share.
struct Frame {
  explicit Frame(const std::vector<Bin>& bins)
      : cell(std::clamp<std::size_t>(256 / bins.size(), 5, 32)), side(cell * bins.size()) {
    std::vector<bool> named(bins.size());
    const std::size_t reach = (label_height - 1) / cell;
    // Where names would overlap, the suspects have first call on the room.
    for (const bool suspects : {true, false}) {
      for (std::size_t at = 0; at < bins.size(); ++at) {
        const auto first = named.begin() + (at - std::min(at, reach));
        const auto last = named.begin() + std::min(at + reach + 1, bins.size());
        if (bins[at].has_suspect == suspects && std::find(first, last, true) == last) named[at] = true;
      }
    }
    for (std::size_t at = 0; at < bins.size(); ++at) add_bin(bins[at], at * cell, named[at]);
  }

  void add_bin(const Bin& bin, std::size_t offset, bool is_named) {
    if (bin.has_suspect) {
      axes += fmt::format(R"(<path class="suspect" d="M-6 {0}h4v{1}h-4zM{0} -6v4h{1}v-4z"/>)", offset, cell);
    }
    if (!is_named) return;
    const std::string name = shortened(printable(bin.name), longest_label);
    margin = std::max(margin, 14 + 7 * name.size());
    axes +=
        fmt::format(R"x(<g{0}><text x="-9" y="{1}" text-anchor="end">{2}</text>)x"
                    R"x(<text x="9" y="{1}" transform="rotate(-90)">{2}</text></g>)x",
                    bin.has_suspect ? R"( class="suspect")" : "", offset + cell / 2 + 4, markup_text(name));
  }

  std::size_t cell;
  std::size_t side;
  std::size_t margin = 0;
  std::string axes;
};

std::string ends_of(const Flow& flow) {
  return fmt::format("{} → {}", shortened(flow.from, 64), shortened(flow.to, 64));
}

// A cell's flows may differ in nothing but their class or size.
std::string hover_text(const Measure& measure, const Flow& flow, std::size_t flows) {
  return fmt::format("{}{}{}: {}{}", ends_of(flow), flow.tos > 0U ? fmt::format(", tos {}", *flow.tos) : "",
                     flow.size && flows > 1 ? fmt::format(", size {}", *flow.size) : "", measure.detail(flow),
                     flows > 1 ? fmt::format(" (worst of {})", flows) : "");
}

bool shows_loss(const Measure& measure) {
  return measure.worst == &MatrixCell::lossiest;
}

std::string heat_map(const Matrix& matrix, const Frame& frame, const Measure& measure, FlowKind kind,
                     const std::string& rail) {
  std::string cells;
  for (std::size_t from = 0; from < matrix.bins().size(); ++from) {
    for (std::size_t to = 0; to < matrix.bins().size(); ++to) {
      const MatrixCell& cell = matrix.cell(kind, from, to);
      const Flow* flow = cell.*measure.worst;
      if (flow == nullptr && (cell.unrouted == nullptr || !shows_loss(measure))) continue;
      cells += fmt::format(
          R"(<rect x="{0}" y="{1}" width="{2}" height="{2}" fill="{3}"><title>{4}</title></rect>)",
          to * frame.cell, from * frame.cell, frame.cell - 1,
          flow != nullptr ? colour_of(measure, *flow) : not_routed,
          markup_text(flow != nullptr ? hover_text(measure, *flow, cell.flows)
                                      : ends_of(*cell.unrouted) + ": not routed"));
    }
    if (!cells.empty()) cells += '\n';
  }
  if (cells.empty()) return "";
  return fmt::format(R"(<figure><figcaption>{0}</figcaption>
<svg role="img" aria-label="{1}, {0}" width="{2}" viewBox="-{3} -{3} {2} {2}">
<rect class="ground" width="{4}" height="{4}"><title>not listed or not measured</title></rect>
{5}
{6}</svg></figure>
)",
                     markup_text(rail) + std::string(name_of(kind)), measure.title,
                     frame.margin + frame.side + 2, frame.margin, frame.side, frame.axes, cells);
}

std::string legend(const Measure& measure, bool has_unrouted) {
  std::string keys;
  const auto add = [&](const char* colour, std::string_view meaning) {
    keys += fmt::format(R"(<span><i style="background:{}"></i>{}</span>)", colour, meaning);
  };
  for (const Shade& shade : measure.shades) add(shade.colour, shade.meaning);
  if (shows_loss(measure) && has_unrouted) add(not_routed, "not routed");
  return R"(<p class="legend">)" + keys + "<span><i></i>not listed or not measured</span></p>\n";
}

// By rail, the part of the run that is on it. All is one part, rail 0, if some flow goes from one rail to
// another.
std::map<std::uint32_t, RunResult> rails_of(const RunResult& run) {
  std::map<std::string_view, std::uint32_t> rail_of;
  for (const Endpoint& endpoint : run.endpoints) rail_of[endpoint.name] = endpoint.rail.value_or(0);
  const bool are_apart = std::ranges::all_of(
      run.flows, [&](const Flow& flow) { return rail_of[flow.from] == rail_of[flow.to]; });
  std::map<std::uint32_t, RunResult> rails;
  for (const Flow& flow : run.flows) rails[are_apart ? rail_of[flow.from] : 0].flows.push_back(flow);
  for (auto& [number, rail] : rails) {
    rail.findings = run.findings;
    const std::uint32_t own = number;
    std::ranges::copy_if(run.endpoints, std::back_inserter(rail.endpoints), [&](const Endpoint& endpoint) {
      return !are_apart || endpoint.rail.value_or(0) == own;
    });
  }
  return rails;
}

}  // namespace

std::string heat_map_sections(const RunResult& run) {
  const std::map<std::uint32_t, RunResult> rails = rails_of(run);
  const std::array measures{loss_measure(), bandwidth_measure(run), latency_measure(run), mtu_measure(run)};
  std::array<std::string, measures.size()> maps;
  std::size_t bin_size = 1;
  bool has_unrouted = false;
  for (const auto& [number, rail] : rails) {
    const std::size_t most_bins = rails.size() > 2 ? most_map_bins / 2 : most_map_bins;
    const Matrix matrix(rail, most_bins, most_bins);
    const Frame frame(matrix.bins());
    bin_size = std::max(bin_size, matrix.bin_size());
    has_unrouted = has_unrouted || matrix.has_unrouted();
    const std::string name =
        rails.size() > 1 && !rail.endpoints.empty()
            ? fmt::format("Rail {} ({}), ", number, shortened(port_name_of(rail.endpoints.front()), 32))
            : "";
    for (std::size_t at = 0; at < measures.size(); ++at) {
      for (const FlowKind kind : matrix.kinds())
        maps[at] += heat_map(matrix, frame, measures[at], kind, name);
    }
  }
  const std::string guide = fmt::format(
      "<p class=\"note\">Rows send and columns receive; suspects are marked in red. {}Point at a cell for "
      "its worst flow.</p>\n",
      bin_size > 1 ? fmt::format("A row or column is up to {} endpoints. ", bin_size) : "");
  std::string sections;
  for (std::size_t at = 0; at < measures.size(); ++at) {
    if (maps[at].empty()) continue;
    sections += fmt::format("<h2>{}</h2>\n{}{}<div class=\"maps\">\n{}</div>\n", measures[at].title,
                            sections.empty() ? guide : "", legend(measures[at], has_unrouted), maps[at]);
  }
  return sections;
}

}  // namespace cm
