#include "diagnosis/blame.hpp"

#include <algorithm>
#include <array>
#include <deque>
#include <map>
#include <optional>
#include <queue>

namespace cm {
namespace {

constexpr double nearly_all = 0.9;
constexpr std::size_t most_examples = 64;
constexpr std::size_t most_pair_suspects = 4;
constexpr std::size_t most_picks_reviewed = 64;

enum class Side { Inward, Outward, Within };

// A set of pairs that can be read by sender and by receiver.
struct Table {
  explicit Table(const PairSet& pairs) : by_sender(pairs), by_receiver(pairs.reversed()) {}
  PairSet by_sender;
  PairSet by_receiver;
};

// The pairs on one side of one part.
struct Cut {
  const Part* part;
  Side side;
  IndexSet inside;

  IndexSet peers(const Table& table, std::uint32_t member) const {
    IndexSet row = (side == Side::Inward ? table.by_receiver : table.by_sender).from(member);
    return side == Side::Within ? row &= inside : row -= inside;
  }
  std::uint64_t count(const Table& table) const {
    std::uint64_t total = 0;
    for (const std::uint32_t member : part->members) total += peers(table, member).size();
    return total;
  }
  void for_each(const Table& table, auto visit) const {
    for (const std::uint32_t member : part->members) {
      peers(table, member).for_each([&](std::uint32_t peer) {
        side == Side::Inward ? visit(peer, member) : visit(member, peer);
      });
    }
  }
  void take_from(Table& table) const {
    for_each(table, [&](std::uint32_t from, std::uint32_t to) {
      table.by_sender.from(from).remove(to);
      table.by_receiver.from(to).remove(from);
    });
  }
  bool holds(std::uint32_t from, std::uint32_t to) const {
    return inside.has(from) == (side != Side::Inward) && inside.has(to) == (side != Side::Outward);
  }
};

double share(std::uint64_t part, std::uint64_t whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

void add_pair(Suspect& suspect, std::uint32_t from, std::uint32_t to) {
  ++suspect.affected;
  if (suspect.examples.size() < most_examples) suspect.examples.emplace_back(from, to);
}

class Inquiry {
 public:
  explicit Inquiry(const Showing& showing)
      : affected_(showing.affected),
        tested_(showing.tested),
        left_(affected_),
        reach_(showing.reach),
        all_affected_(showing.affected.size()),
        all_tested_(showing.tested.size()) {
    if (!showing.retested.empty()) examined_.emplace(showing.retested | showing.affected);
  }

  std::vector<Suspect> run(std::span<const Part> parts) {
    // If all is broken nothing stands out, and a part is no better an answer than its complement.
    if (all_affected_ < all_tested_) {
      const std::uint64_t all_examined = examined_ ? examined_->by_sender.size() : 0;
      for (const Part& part : parts) {
        if (!consider(part, tested_, all_tested_) && examined_) consider(part, *examined_, all_examined);
      }
      pick();
      drop_redundant_picks();
      drop_scattered_picks();
      if (picks_.empty() && reach_ == Reach::Some) pick_whole_ports(parts);
    }
    pick_hub(parts);
    std::vector<Suspect> suspects = picked_parts();
    if (reach_ == Reach::Some) absorb_stragglers(suspects);
    add_remaining_pairs(suspects);
    return suspects;
  }

 private:
  // False if no side of the part stands out among the pairs of `compared`.
  bool consider(const Part& part, const Table& compared, std::uint64_t all_compared) {
    IndexSet inside;
    for (const std::uint32_t member : part.members) inside.add(member);
    const std::array<Cut, 3> cuts{
        {{&part, Side::Inward, inside}, {&part, Side::Outward, inside}, {&part, Side::Within, inside}}};
    std::uint64_t other_affected = all_affected_;
    std::uint64_t other_tested = all_compared;
    for (const Cut& cut : cuts) {
      other_affected -= cut.count(affected_);
      other_tested -= cut.count(compared);
    }
    const std::size_t before = candidates_.size();
    for (const Cut& cut : cuts) {
      if (stands_out(cut, compared, share(other_affected, other_tested))) candidates_.push_back(cut);
    }
    return candidates_.size() > before;
  }

  bool stands_out(const Cut& cut, const Table& compared, double share_elsewhere) const {
    const std::uint64_t count = cut.count(affected_);
    // One pair cannot tell which of its ends is at fault.
    if (count < (cut.side == Side::Within ? 3U : 2U)) return false;
    const double rate = share(count, cut.count(compared));
    const std::vector<std::uint32_t>& members = cut.part->members;
    const double least = members.size() == 1 ? 0.2 : 0.6;
    const bool by_contrast = reach_ == Reach::Some && rate >= least && rate >= 4 * share_elsewhere;
    // Where loss is all around, some ports have it on every path by chance.
    const bool whole = rate >= nearly_all && (reach_ == Reach::Every || share_elsewhere <= 0.5);
    if (!whole && !by_contrast) return false;
    // A part is not to blame for what only a few of its members have.
    const auto with = [&](const Table& table) {
      return std::count_if(members.begin(), members.end(),
                           [&](std::uint32_t member) { return !cut.peers(table, member).empty(); });
    };
    const std::int64_t involved = with(affected_);
    return 4 * involved >= 3 * with(compared) && (members.size() == 1 || involved > 1);
  }

  // Greedily, the cut that explains the most; of equals, the smallest part.
  void pick() {
    using Entry = std::tuple<std::uint64_t, std::int64_t, std::int64_t>;
    const auto entry_of = [&](std::int64_t at) {
      return Entry(candidates_[at].count(left_), -std::ssize(candidates_[at].part->members), -at);
    };
    std::priority_queue<Entry> queue;
    for (std::int64_t at = 0; at < std::ssize(candidates_); ++at) queue.push(entry_of(at));
    while (!queue.empty()) {
      const Entry before = queue.top();
      queue.pop();
      const Entry now = entry_of(-std::get<2>(before));
      if (std::get<0>(now) == 0) continue;
      if (now != before) {
        queue.push(now);
        continue;
      }
      picks_.push_back(&candidates_[-std::get<2>(now)]);
      picks_.back()->take_from(left_);
    }
  }

  // A fault may reach only some peers, as a wrong netmask does. If all that is left meets in one endpoint,
  // that is a better answer than each pair by itself.
  void pick_hub(std::span<const Part> parts) {
    const std::uint64_t left = left_.by_sender.size();
    for (const Part& part : parts) {
      const std::uint32_t hub = part.members.front();
      IndexSet peers = left_.by_sender.from(hub);
      const IndexSet& senders = left_.by_receiver.from(hub);
      if (part.members.size() > 1 || peers.size() + senders.size() < left) continue;
      peers |= senders;
      if (peers.size() < 2) continue;
      for (const Side side : {Side::Inward, Side::Outward}) {
        const Cut& cut =
            candidates_.emplace_back(Cut{&part, side, IndexSet::from_ranges({hub, hub + 1}, hub + 1)});
        if (cut.count(left_) > 0) picks_.push_back(&cut);
        cut.take_from(left_);
      }
      return;
    }
  }

  // An early pick may be wholly explained by later ones.
  void drop_redundant_picks() {
    if (picks_.size() > most_picks_reviewed) return;
    for (auto pick = picks_.begin(); pick != picks_.end();) {
      bool needed = false;
      (*pick)->for_each(affected_, [&](std::uint32_t from, std::uint32_t to) {
        needed = needed || std::none_of(picks_.begin(), picks_.end(), [&](const Cut* other) {
                   return other != *pick && other->holds(from, to);
                 });
      });
      pick = needed ? pick + 1 : picks_.erase(pick);
    }
  }

  // Faults on most of the ports at once are one fault between them.
  void drop_scattered_picks() {
    IndexSet accused;
    for (const Cut* cut : picks_) accused |= cut->inside;
    const bool one_part = std::all_of(picks_.begin(), picks_.end(),
                                      [&](const Cut* cut) { return cut->part == picks_.front()->part; });
    if (one_part || accused.size() <= most_pair_suspects || 2 * accused.size() <= left_.by_sender.endpoints())
      return;
    picks_.clear();
    left_ = affected_;
  }

  // In a small mesh, two bad ports are on most paths. They are the answer only if they account for
  // everything.
  void pick_whole_ports(std::span<const Part> parts) {
    IndexSet accused;
    for (const Part& part : parts) {
      const std::uint32_t port = part.members.front();
      for (const Side side : {Side::Inward, Side::Outward}) {
        if (part.members.size() > 1) continue;
        Cut cut{&part, side, IndexSet::from_ranges({port, port + 1}, port + 1)};
        if (cut.count(affected_) < std::max<std::uint64_t>(cut.count(tested_), 2)) continue;
        picks_.push_back(&candidates_.emplace_back(std::move(cut)));
        picks_.back()->take_from(left_);
        accused.add(port);
      }
    }
    if (left_.by_sender.empty() && accused.size() <= 2 && 2 * accused.size() <= left_.by_sender.endpoints())
      return;
    picks_.clear();
    left_ = affected_;
  }

  std::vector<Suspect> picked_parts() const {
    std::map<const Part*, Suspect> by_part;
    for (const Cut* cut : picks_) {
      Suspect& suspect =
          by_part.try_emplace(cut->part, Suspect{Suspect::Scope::Part, cut->part->name, cut->part->members})
              .first->second;
      (cut->side == Side::Inward    ? suspect.inward
       : cut->side == Side::Outward ? suspect.outward
                                    : suspect.within) = true;
      suspect.tested += cut->count(tested_);
      cut->for_each(affected_, [&](std::uint32_t from, std::uint32_t to) { add_pair(suspect, from, to); });
    }
    std::vector<Suspect> suspects;
    suspects.reserve(by_part.size());
    for (auto& [part, suspect] : by_part) suspects.push_back(std::move(suspect));
    return suspects;
  }

  // By luck, a lossy port may have only one lossy pair in its other direction.
  void absorb_stragglers(std::vector<Suspect>& suspects) {
    for (Suspect& suspect : suspects) {
      const Part part{suspect.name, suspect.endpoints};
      IndexSet inside;
      for (const std::uint32_t member : part.members) inside.add(member);
      for (const auto& [side, noted] :
           {std::pair(Side::Inward, &suspect.inward), std::pair(Side::Outward, &suspect.outward),
            std::pair(Side::Within, &suspect.within)}) {
        const Cut cut{&part, side, inside};
        if (cut.count(left_) == 0) continue;
        *noted = true;
        suspect.tested += cut.count(tested_);
        cut.for_each(left_, [&](std::uint32_t from, std::uint32_t to) { add_pair(suspect, from, to); });
        cut.take_from(left_);
      }
    }
  }

  void add_remaining_pairs(std::vector<Suspect>& suspects) const {
    const PairSet& left = left_.by_sender;
    Suspect all{.tested = all_tested_};
    IndexSet ends;
    std::map<Suspect::Pair, Suspect> links;
    left.for_each([&](std::uint32_t from, std::uint32_t to) {
      add_pair(all, from, to);
      ends.add(from);
      ends.add(to);
      if (links.size() > most_pair_suspects) return;
      Suspect& link = links[std::minmax(from, to)];
      if (link.affected == 0)
        link = {
            .endpoints = {from, to}, .outward = true, .tested = tested_.by_sender.has(to, from) ? 2U : 1U};
      link.inward = link.affected > 0;
      add_pair(link, from, to);
    });
    const bool scattered = reach_ == Reach::Some && links.size() > 2 && 2 * ends.size() > left.endpoints();
    const bool everywhere = scattered || (all.affected == all_tested_ && links.size() > 1);
    if (links.size() <= most_pair_suspects && !everywhere) {
      for (auto& [pair, link] : links) suspects.push_back(std::move(link));
      return;
    }
    all.inward = all.outward = true;
    if (everywhere || 2 * ends.size() > left.endpoints()) {
      all.scope = Suspect::Scope::Fabric;
    } else {
      all.endpoints = ends.list();
    }
    suspects.push_back(std::move(all));
  }

  const Table affected_;
  const Table tested_;
  std::optional<Table> examined_;  ///< The retested pairs, and the affected.
  Table left_;
  const Reach reach_;
  const std::uint64_t all_affected_;
  const std::uint64_t all_tested_;
  std::deque<Cut> candidates_;
  std::vector<const Cut*> picks_;
};

bool meet_in_one_endpoint(const PairSet& pairs) {
  std::uint32_t sender = 0;
  while (pairs.from(sender).empty()) ++sender;
  const std::uint64_t all = pairs.size();
  return std::ranges::any_of(std::array{sender, pairs.from(sender).list().front()}, [&](std::uint32_t hub) {
    std::uint64_t touching = pairs.from(hub).size();
    for (std::uint32_t from = 0; from < pairs.endpoints(); ++from) touching += pairs.has(from, hub) ? 1 : 0;
    return touching == all;
  });
}

// Whether the symptom is on the paths between nearly all of the groups, and seldom within one.
bool lies_between(const Showing& showing, const Division& division) {
  const PairSet compared = showing.retested.empty() ? showing.tested : showing.retested | showing.affected;
  const PairSet crossing = compared.between(division.groups);
  const PairSet affected = showing.affected & crossing;
  const double rate = share(affected.size(), crossing.size());
  const std::uint64_t within = compared.size() - crossing.size();
  if (rate < (showing.reach == Reach::Every ? nearly_all : 0.5) || within == 0 ||
      share(showing.affected.size() - affected.size(), within) > rate * 0.6)
    return false;
  std::uint64_t pairs_of_groups = 0;
  std::uint64_t clean = 0;
  for (const IndexSet& senders : division.groups) {
    IndexSet tried;
    IndexSet hit;
    senders.for_each([&](std::uint32_t from) {
      tried |= showing.tested.from(from);
      hit |= affected.from(from);
    });
    tried -= senders;
    for (const IndexSet& receivers : division.groups) {
      if (tried.count_in(receivers) == 0) continue;
      ++pairs_of_groups;
      clean += hit.count_in(receivers) == 0 ? 1 : 0;
    }
  }
  return share(clean, pairs_of_groups) <= 1 - nearly_all;
}

}  // namespace

PairSet Suspect::pairs_of(const PairSet& all) const {
  if (scope == Scope::Fabric) return all;
  if (scope == Scope::Between) return all.between(division->groups);
  IndexSet inside;
  for (const std::uint32_t member : endpoints) inside.add(member);
  if (scope == Scope::Pairs && (inward || endpoints.size() > 2)) return all.among(inside);
  PairSet pairs = within ? all.among(inside) : PairSet(all.endpoints());
  if (scope == Scope::Pairs) {
    pairs.add(endpoints[0], endpoints[1]);
    return std::move(pairs) & all;
  }
  for (std::uint32_t from = 0; from < all.endpoints(); ++from) {
    IndexSet row = all.from(from);
    if (inside.has(from) ? outward : inward)
      pairs.from(from) |= inside.has(from) ? row -= inside : row &= inside;
  }
  return pairs;
}

std::vector<Suspect> blame(Showing showing, std::span<const Part> parts,
                           std::span<const Division> divisions) {
  std::vector<Suspect> suspects;
  for (const Division& division : divisions) {
    if (showing.affected.empty() || meet_in_one_endpoint(showing.affected)) break;
    if (!lies_between(showing, division)) continue;
    const PairSet crossing = showing.tested.between(division.groups);
    Suspect& suspect = suspects.emplace_back(Suspect{.scope = Suspect::Scope::Between,
                                                     .name = division.name,
                                                     .inward = true,
                                                     .outward = true,
                                                     .tested = crossing.size(),
                                                     .division = &division});
    (showing.affected & crossing).for_each([&](std::uint32_t from, std::uint32_t to) {
      add_pair(suspect, from, to);
    });
    for (PairSet* pairs : {&showing.affected, &showing.tested, &showing.retested})
      *pairs = std::move(*pairs) - crossing;
  }
  if (showing.affected.empty()) return suspects;
  for (Suspect& suspect : Inquiry(showing).run(parts)) suspects.push_back(std::move(suspect));
  return suspects;
}

std::vector<Part> islands_of(const PairSet& working) {
  std::vector<Part> islands;
  IndexSet seen;
  for (std::uint32_t first = 0; first < working.endpoints(); ++first) {
    if (seen.has(first) || working.from(first).empty()) continue;
    std::vector<std::uint32_t> members{first};
    seen.add(first);
    for (std::size_t at = 0; at < members.size(); ++at) {
      IndexSet fresh = working.from(members[at]);
      (fresh -= seen).for_each([&](std::uint32_t index) { members.push_back(index); });
      seen |= fresh;
    }
    std::sort(members.begin(), members.end());
    if (members.size() > 1)
      islands.push_back({"a group of hosts that reach only each other", std::move(members)});
  }
  const auto largest = std::max_element(
      islands.begin(), islands.end(),
      [](const Part& one, const Part& other) { return one.members.size() < other.members.size(); });
  if (largest != islands.end()) islands.erase(largest);
  return islands;
}

}  // namespace cm
