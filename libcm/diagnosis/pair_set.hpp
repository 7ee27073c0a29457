// Sets of endpoints, and of ordered pairs of them, as bits: all pairs of 4,096 endpoints take 2 MiB.
#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <vector>

namespace cm {

/// Half-open ranges, as first, end, first, end...
using Ranges = std::vector<std::uint32_t>;

class IndexSet {
 public:
  /// What lies at or past `limit` is dropped.
  static IndexSet from_ranges(const Ranges& ranges, std::uint32_t limit);
  Ranges ranges() const;

  void add(std::uint32_t index);
  void remove(std::uint32_t index);
  bool has(std::uint32_t index) const {
    return index / 64 < words_.size() && (words_[index / 64] >> index % 64 & 1) != 0;
  }
  std::uint64_t size() const;
  bool empty() const { return size() == 0; }
  std::uint64_t count_in(const IndexSet& other) const;

  IndexSet& operator|=(const IndexSet& other);
  IndexSet& operator&=(const IndexSet& other);
  IndexSet& operator-=(const IndexSet& other);

  void for_each(auto visit) const {
    for (std::size_t at = 0; at < words_.size(); ++at) {
      for (std::uint64_t word = words_[at]; word != 0; word &= word - 1) {
        visit(static_cast<std::uint32_t>(64 * at + std::countr_zero(word)));
      }
    }
  }
  std::vector<std::uint32_t> list() const;

 private:
  friend class PairSet;
  std::vector<std::uint64_t> words_;
};

class PairSet {
 public:
  PairSet() = default;
  explicit PairSet(std::uint32_t endpoints) : rows_(endpoints) {}

  std::uint32_t endpoints() const { return static_cast<std::uint32_t>(rows_.size()); }
  /// The endpoints that `from` is paired with.
  IndexSet& from(std::uint32_t from) { return rows_[from]; }
  const IndexSet& from(std::uint32_t from) const { return rows_[from]; }
  void add(std::uint32_t from, std::uint32_t to) { rows_[from].add(to); }
  bool has(std::uint32_t from, std::uint32_t to) const { return rows_[from].has(to); }
  std::uint64_t size() const;
  bool empty() const { return size() == 0; }

  /// The most pairs that one endpoint sends in.
  std::uint32_t widest_row() const;

  /// Each pair the other way round.
  PairSet reversed() const;
  /// The pairs whose two ends are both among `endpoints`.
  PairSet among(const IndexSet& endpoints) const;
  /// The pairs whose ends are in two different ones of `groups`, which must not overlap.
  PairSet between(std::span<const IndexSet> groups) const;

  // Both sets must have the same number of endpoints.
  friend PairSet operator|(PairSet first, const PairSet& second);
  friend PairSet operator&(PairSet first, const PairSet& second);
  friend PairSet operator-(PairSet first, const PairSet& second);

  void for_each(auto visit) const {
    for (std::uint32_t from = 0; from < rows_.size(); ++from) {
      rows_[from].for_each([&](std::uint32_t to) { visit(from, to); });
    }
  }

 private:
  std::vector<IndexSet> rows_;
};

}  // namespace cm
