#include "diagnosis/pair_set.hpp"

#include <algorithm>
#include <array>

namespace cm {
namespace {

using Square = std::array<std::uint64_t, 64>;

// Swaps the two quarters beside the diagonal, then those within each quarter, and so on.
void transpose(Square& square) {
  std::uint64_t low_halves = 0xffffffff;
  for (unsigned half = 32; half > 0; half /= 2, low_halves ^= low_halves << half) {
    for (unsigned row = 0; row < 64; ++row) {
      if ((row & half) != 0) continue;
      const std::uint64_t differing = (square[row] >> half ^ square[row + half]) & low_halves;
      square[row] ^= differing << half;
      square[row + half] ^= differing;
    }
  }
}

}  // namespace

IndexSet IndexSet::from_ranges(const Ranges& ranges, std::uint32_t limit) {
  IndexSet set;
  // Never going back bounds the work, whatever a peer sent.
  std::uint32_t index = 0;
  for (std::size_t at = 0; at + 1 < ranges.size(); at += 2) {
    for (index = std::max(index, ranges[at]); index < std::min(ranges[at + 1], limit); ++index)
      set.add(index);
  }
  return set;
}

Ranges IndexSet::ranges() const {
  Ranges ranges;
  std::uint64_t carry = 0;
  for (std::size_t at = 0; at <= words_.size(); ++at) {
    const std::uint64_t word = at < words_.size() ? words_[at] : 0;
    for (std::uint64_t edges = word ^ (word << 1 | carry); edges != 0; edges &= edges - 1) {
      ranges.push_back(static_cast<std::uint32_t>(64 * at + std::countr_zero(edges)));
    }
    carry = word >> 63;
  }
  return ranges;
}

void IndexSet::add(std::uint32_t index) {
  if (index / 64 >= words_.size()) words_.resize(index / 64 + 1);
  words_[index / 64] |= std::uint64_t{1} << index % 64;
}

void IndexSet::remove(std::uint32_t index) {
  if (has(index)) words_[index / 64] ^= std::uint64_t{1} << index % 64;
}

std::uint64_t IndexSet::size() const {
  return count_in(*this);
}

std::uint64_t IndexSet::count_in(const IndexSet& other) const {
  std::uint64_t count = 0;
  for (std::size_t at = 0; at < std::min(words_.size(), other.words_.size()); ++at) {
    count += std::popcount(words_[at] & other.words_[at]);
  }
  return count;
}

IndexSet& IndexSet::operator|=(const IndexSet& other) {
  words_.resize(std::max(words_.size(), other.words_.size()));
  for (std::size_t at = 0; at < other.words_.size(); ++at) words_[at] |= other.words_[at];
  return *this;
}

IndexSet& IndexSet::operator&=(const IndexSet& other) {
  words_.resize(std::min(words_.size(), other.words_.size()));
  for (std::size_t at = 0; at < words_.size(); ++at) words_[at] &= other.words_[at];
  return *this;
}

IndexSet& IndexSet::operator-=(const IndexSet& other) {
  for (std::size_t at = 0; at < std::min(words_.size(), other.words_.size()); ++at)
    words_[at] &= ~other.words_[at];
  return *this;
}

std::vector<std::uint32_t> IndexSet::list() const {
  std::vector<std::uint32_t> indices;
  for_each([&](std::uint32_t index) { indices.push_back(index); });
  return indices;
}

std::uint64_t PairSet::size() const {
  std::uint64_t count = 0;
  for (const IndexSet& row : rows_) count += row.size();
  return count;
}

std::uint32_t PairSet::widest_row() const {
  std::uint64_t most = 0;
  for (const IndexSet& row : rows_) most = std::max(most, row.size());
  return static_cast<std::uint32_t>(most);
}

PairSet PairSet::between(std::span<const IndexSet> groups) const {
  IndexSet all;
  for (const IndexSet& group : groups) all |= group;
  PairSet crossing = among(all);
  for (const IndexSet& group : groups)
    group.for_each([&](std::uint32_t from) { crossing.rows_[from] -= group; });
  return crossing;
}

// A square of 64 by 64 pairs at a time, since the diagnosis of a large mesh does this often.
PairSet PairSet::reversed() const {
  PairSet other(endpoints());
  const std::size_t squares = (rows_.size() + 63) / 64;
  for (std::size_t down = squares; down-- > 0;) {
    for (std::size_t across = 0; across < squares; ++across) {
      Square square{};
      for (std::size_t row = 0; row < 64 && 64 * down + row < rows_.size(); ++row) {
        const std::vector<std::uint64_t>& words = rows_[64 * down + row].words_;
        if (across < words.size()) square[row] = words[across];
      }
      if (square == Square{}) continue;
      transpose(square);
      for (std::size_t row = 0; row < 64; ++row) {
        if (square[row] == 0) continue;
        std::vector<std::uint64_t>& words = other.rows_[64 * across + row].words_;
        words.resize(std::max(words.size(), down + 1));
        words[down] = square[row];
      }
    }
  }
  return other;
}

PairSet PairSet::among(const IndexSet& endpoints) const {
  PairSet kept(this->endpoints());
  endpoints.for_each([&](std::uint32_t from) { (kept.rows_[from] = rows_[from]) &= endpoints; });
  return kept;
}

PairSet operator|(PairSet first, const PairSet& second) {
  for (std::size_t at = 0; at < first.rows_.size(); ++at) first.rows_[at] |= second.rows_[at];
  return first;
}

PairSet operator&(PairSet first, const PairSet& second) {
  for (std::size_t at = 0; at < first.rows_.size(); ++at) first.rows_[at] &= second.rows_[at];
  return first;
}

PairSet operator-(PairSet first, const PairSet& second) {
  for (std::size_t at = 0; at < first.rows_.size(); ++at) first.rows_[at] -= second.rows_[at];
  return first;
}

}  // namespace cm
