#include "report/fabric_picture.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/text.hpp"
#include "report/matrix.hpp"
#include "report/run_report.hpp"

namespace cm {
namespace {

constexpr std::uint32_t highest_tier = 7;
constexpr double tier_height = 170;
constexpr double label_room = 130;
// More sound cables than this are a grey wash, and only make the page large.
constexpr std::size_t most_sound_cables = 2048;

class Picture {
 public:
  explicit Picture(const TracedFabric& fabric) : fabric_(fabric), places_(fabric.switches.size()) {
    std::map<std::uint32_t, std::vector<std::size_t>> tiers;
    for (std::size_t at = 0; at < fabric.switches.size(); ++at)
      tiers[std::min(fabric.switches[at].tier, highest_tier)].push_back(at);
    for (const auto& [tier, members] : tiers)
      width_ = std::max(width_, std::min(18.0 * static_cast<double>(members.size()), 1800.0));
    top_tier_ = tiers.rbegin()->first;
    for (const auto& [tier, members] : tiers) {
      const double room = width_ / static_cast<double>(members.size());
      for (std::size_t at = 0; at < members.size(); ++at)
        places_[members[at]] = {room * (static_cast<double>(at) + 0.5), tier_height * (top_tier_ - tier),
                                room};
    }
  }

  std::string svg() {
    const std::string cables = draw_cables();
    std::string switches;
    for (std::size_t at = 0; at < places_.size(); ++at) switches += draw_switch(at);
    const double margin =
        std::ranges::all_of(places_, [](const Place& place) { return place.room >= label_room; })
            ? 30
            : label_room;
    return fmt::format(
        "<figure class=\"fabric\"><svg role=\"img\" aria-label=\"The traced fabric\" width=\"{0:.0f}\" "
        "viewBox=\"0 -{1:.0f} {0:.0f} {2:.0f}\">\n{3}{4}</svg></figure>\n",
        width_, margin, tier_height * top_tier_ + 2 * margin, cables, switches);
  }

 private:
  struct Place {
    double x = 0;
    double y = 0;
    double room = 0;
  };

  // One line stands for both directions, and the bad ones lie on top.
  std::string draw_cables() {
    std::map<std::pair<std::uint32_t, std::uint32_t>, std::vector<const TracedFabric::Way*>> cables;
    for (const TracedFabric::Way& way : fabric_.links) {
      if (std::max(way.from, way.to) < places_.size()) cables[std::minmax(way.from, way.to)].push_back(&way);
    }
    std::string sound;
    std::string idle;
    std::string bad;
    std::size_t seen = 0;
    for (const auto& [ends, ways] : cables) {
      const std::string line =
          fmt::format("M{:.0f} {:.0f}L{:.0f} {:.0f}", places_[ends.first].x, places_[ends.first].y,
                      places_[ends.second].x, places_[ends.second].y);
      std::string faults;
      for (const TracedFabric::Way* way : ways) {
        if (!way->fault.empty())
          faults += fmt::format("{} from {} to {}. ", way->fault, fabric_.switches[way->from].name,
                                fabric_.switches[way->to].name);
      }
      if (!faults.empty()) {
        bad +=
            fmt::format("<path class=\"bad\" d=\"{}\"><title>{}</title></path>\n", line, markup_text(faults));
        suspects_.insert({ends.first, ends.second});
      } else if (seen++ % (cables.size() / most_sound_cables + 1) == 0) {
        (std::ranges::any_of(ways, [](const auto* way) { return way->probes > 0; }) ? sound : idle) += line;
      }
    }
    return fmt::format(
        "<path class=\"sound\" stroke-width=\"{}\" d=\"{}\"/>\n<path class=\"idle\" d=\"{}\"/>\n{}",
        cables.size() > 128 ? 0.3 : 1.5, sound, idle, bad);
  }

  std::string draw_switch(std::size_t at) const {
    const auto [x, y, room] = places_[at];
    const bool is_suspect = suspects_.contains(at);
    const bool is_leaf = fabric_.switches[at].tier == 0;
    const std::string name = markup_text(shortened(printable(fabric_.switches[at].name), 18));
    const double offset = is_leaf ? 12 : -12;
    const std::string label =
        room >= label_room ? fmt::format(R"(<text x="{:.0f}" y="{:.0f}" text-anchor="middle">{}</text>)", x,
                                         y + offset * 1.4 + 4, name)
        : room >= 12 || is_suspect
            ? fmt::format(
                  R"x(<text transform="translate({:.0f} {:.0f}) rotate(-90)" text-anchor="{}">{}</text>)x",
                  x + 4, y + offset, is_leaf ? "end" : "start", name)
            : "";
    return fmt::format(
        "<g{}><circle cx=\"{:.0f}\" cy=\"{:.0f}\" r=\"{:.1f}\"><title>{}</title></circle>{}</g>\n",
        is_suspect ? " class=\"suspect\"" : "", x, y, std::min(room / 3, 7.0),
        markup_text(fabric_.switches[at].name), label);
  }

  const TracedFabric& fabric_;
  std::vector<Place> places_;
  double width_ = 760;
  std::uint32_t top_tier_ = 0;
  std::set<std::size_t> suspects_;
};

}  // namespace

std::string fabric_section(const std::optional<TracedFabric>& fabric) {
  if (!fabric || fabric->switches.empty()) return "";
  return fmt::format(
      "<h2>The fabric, as traced</h2>\n<p class=\"note\">{} of the {} that were seen carried probes; each "
      "direction counts as one. "
      "Leaves are at the bottom, a bad link is red, and one without probes is dashed. A link that no trace "
      "met is not here.</p>\n{}",
      std::ranges::count_if(fabric->links, [](const auto& way) { return way.probes > 0; }),
      count_of(fabric->links.size(), "link"), Picture(*fabric).svg());
}

}  // namespace cm
