#include "report/partition_table.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/partition_plan.hpp"
#include "core/text.hpp"
#include "report/matrix.hpp"

namespace cm {
namespace {

constexpr std::size_t most_partition_columns = 7;
constexpr std::size_t most_port_rows = 32;
constexpr std::size_t names_width = 35;

using TableRow = std::vector<std::string>;

std::string aligned(const std::vector<TableRow>& rows) {
  std::vector<std::size_t> widths(rows.front().size());
  for (const TableRow& row : rows) {
    for (std::size_t at = 0; at < row.size(); ++at) widths[at] = std::max(widths[at], row[at].size());
  }
  std::string text;
  for (const TableRow& row : rows) {
    for (std::size_t at = 0; at < row.size(); ++at) text += fmt::format("{:<{}}  ", row[at], widths[at]);
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

// As many as fit, and how many more there are: "node1, node2 +30".
std::string fitted_names(std::span<const std::string> names, std::size_t width) {
  if (names.empty()) return "-";
  const std::size_t room = width - fmt::format(" +{}", names.size()).size();
  std::string text = shortened(printable(names.front()), room);
  std::size_t shown = 1;
  for (; shown < names.size() && text.size() + 2 + printable(names[shown]).size() <= room; ++shown)
    text += ", " + printable(names[shown]);
  return shown == names.size() ? text : fmt::format("{} +{}", text, names.size() - shown);
}

// Nothing if it would be too large to read.
std::optional<std::string> rows_of_ports(const RunResult& run) {
  if (run.partitions.size() > most_partition_columns) return std::nullopt;
  std::vector<std::pair<TableRow, std::vector<std::string>>> groups;
  for (const Endpoint& endpoint : run.endpoints) {
    TableRow cells;
    for (const PartitionResult& partition : run.partitions)
      cells.emplace_back(endpoint.pkeys.empty() ? "?"
                                                : name_of(membership_in(endpoint.pkeys, partition.pkey)));
    // Few ports are easier to find in rows of their own.
    auto group = std::ranges::find(groups, cells, [](const auto& known) { return known.first; });
    if (group == groups.end() || run.endpoints.size() <= most_port_rows / 2) {
      if (groups.size() == most_port_rows) return std::nullopt;
      group = groups.insert(groups.end(), {cells, {}});
    }
    group->second.push_back(endpoint.name);
  }
  std::vector<TableRow> rows{{"port"}};
  for (const PartitionResult& partition : run.partitions) rows.front().push_back(partition.pkey.text());
  for (auto& [cells, names] : groups) {
    cells.insert(cells.begin(), fitted_names(names, names_width));
    rows.push_back(std::move(cells));
  }
  return aligned(rows);
}

// Partitions that give the same row share it, in the order of the first.
std::string folded_rows(const RunResult& run, TableRow headings, const auto& key_of, const auto& cells_of) {
  constexpr std::size_t pkeys_width = 19;
  std::vector<TableRow> rows{std::move(headings)};
  std::vector<std::vector<std::string>> pkeys(1);
  std::map<decltype(key_of(run.partitions.front())), std::size_t> places;
  for (const PartitionResult& partition : run.partitions) {
    const auto [place, added] = places.try_emplace(key_of(partition), rows.size());
    if (added || run.partitions.size() <= most_partition_columns) {
      place->second = rows.size();
      rows.push_back(cells_of(partition));
      pkeys.emplace_back();
    }
    pkeys[place->second].push_back(partition.pkey.text());
  }
  for (std::size_t at = 0; at < rows.size(); ++at)
    rows[at].insert(rows[at].begin(), at == 0 ? "partition" : fitted_names(pkeys[at], pkeys_width));
  return aligned(rows);
}

std::string rows_of_partitions(const RunResult& run) {
  const auto known = static_cast<std::size_t>(
      std::ranges::count_if(run.endpoints, [](const Endpoint& endpoint) { return !endpoint.pkeys.empty(); }));
  return folded_rows(
      run, {"full", "limited", "absent"},
      [](const PartitionResult& partition) { return std::tie(partition.full, partition.limited); },
      [&](const PartitionResult& partition) {
        const std::size_t members = partition.full.size() + partition.limited.size();
        return TableRow{fitted_names(partition.full, names_width - 2),
                        fitted_names(partition.limited, names_width - 2),
                        std::to_string(known - std::min(members, known))};
      });
}

std::string proof_text(const PairProof& proof) {
  if (proof.possible == 0 && proof.probed == 0) return "-";
  const std::string text = fmt::format("{} of {}", proof.proven, proof.probed);
  return proof.probed < proof.possible ? fmt::format("{} (of {} pairs)", text, proof.possible) : text;
}

std::string rows_of_proofs(const RunResult& run) {
  const auto cells_of = [](const PartitionResult& partition) {
    return TableRow{proof_text(partition.talking), proof_text(partition.apart)};
  };
  return folded_rows(run, {"proven to talk", "proven apart"}, cells_of, cells_of);
}

}  // namespace

std::string partition_tables(const RunResult& run) {
  if (run.partitions.empty()) return "";
  const std::optional<std::string> by_port = rows_of_ports(run);
  return (by_port ? *by_port : rows_of_partitions(run)) + '\n' + rows_of_proofs(run);
}

std::vector<std::string> partition_coverage(const RunResult& run) {
  if (run.partitions.empty()) return {};
  PairProof talking;
  PairProof apart;
  for (const PartitionResult& partition : run.partitions) {
    for (const auto& [sum, proof] :
         {std::pair(&talking, partition.talking), std::pair(&apart, partition.apart)})
      *sum = {sum->possible + proof.possible, sum->probed + proof.probed, sum->proven + proof.proven};
  }
  std::vector<std::string> lines{
      fmt::format("In {}, {} of {} probed pairs were proven to talk, and {} of {} to be apart.",
                  count_of(run.partitions.size(), "partition"), talking.proven, talking.probed, apart.proven,
                  apart.probed)};
  if (const std::uint64_t possible = talking.possible + apart.possible;
      talking.probed + apart.probed < possible) {
    lines.push_back(
        fmt::format("The other {} pairs were not probed: only their ports' tables speak for them.",
                    possible - talking.probed - apart.probed));
  }
  if (!run.isolated_label.empty())
    lines.push_back(fmt::format("Looked for leaks between hosts that differ in {}=.", run.isolated_label));
  if (!run.plan.empty()) lines.push_back(fmt::format("Compared with {}.", run.plan));
  return lines;
}

}  // namespace cm
