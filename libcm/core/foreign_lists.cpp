#include "core/foreign_lists.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "core/address.hpp"
#include "core/host_pattern.hpp"
#include "core/text.hpp"

namespace cm::host_text {
namespace {

bool has_any_of(std::string_view text, std::string_view characters) {
  return text.find_first_of(characters) != std::string_view::npos;
}

bool is_address(std::string_view text) {
  return Address::parse(std::string(without_address_brackets(text))).has_value();
}

bool is_column_title(std::string_view word) {
  std::string plain = lower_case(std::string(word));
  std::erase_if(plain, [](char letter) { return has_any_of({&letter, 1}, "\"'_-"); });
  if (plain.ends_with('s') && plain != "address") plain.pop_back();
  constexpr std::string_view titles[] = {"nodelist", "hostlist",   "hostname",  "nodename", "nodehost",
                                         "nodeaddr", "servername", "host",      "node",     "name",
                                         "fqdn",     "ip",         "ipaddress", "address"};
  // These do name hosts, in small set-ups.
  constexpr std::string_view nouns[] = {"server", "machine"};
  return std::ranges::count(titles, plain) > 0 || (std::ranges::count(nouns, plain) > 0 && word != plain);
}

std::vector<std::string_view> cells_of(std::span<const std::string> words) {
  std::vector<std::string_view> cells;
  for (const std::string& word : words) std::ranges::move(split_commas(word), std::back_inserter(cells));
  return cells;
}

// What the hosts of one series share: "oak" for oak01 and for oak[02-09]*4.
std::string series_of(std::string_view cell) {
  std::string letters = lower_case(std::string(cell.substr(0, cell.find_first_of(":*"))));
  std::erase_if(letters, [](char letter) { return letter < 'a' || letter > 'z'; });
  return letters;
}

[[noreturn]] void refuse_as_header(std::string_view text, bool has_columns) {
  refuse(quote(text) +
         (has_columns ? " looks like a title, or the header of a table. Start it with #, and of a table give "
                        "only the column of names."
                      : " looks like a column header. Take it out, as `sinfo -h` does, or start it with #."));
}

}  // namespace

void refuse_foreign_term(std::string_view term) {
  const auto refuse_if = [&](bool holds, const char* reason) {
    if (holds) refuse(fmt::format("{} {}", quote(term), reason));
  };
  refuse_if(
      term.starts_with('@'),
      "looks like a ClusterShell group. Expand it with `nodeset -f`. A host file is given alone, as @FILE.");
  refuse_if(term.starts_with('[') && term.ends_with(']') && !is_address(term) &&
                term.find('[', 1) == std::string_view::npos && !holds_only(term, "[]0123456789,-"),
            "looks like a group header of Ansible, or of an INI file. List only the hosts: `ansible GROUP "
            "--list-hosts` prints them.");
  refuse_if(has_any_of(term, "*?"),
            "looks like a wildcard. Write the hosts out, or use a range such as gpu[01-64].");
  refuse_if(has_any_of(term, "{}"), "has braces, as for a shell. Write a range as gpu[01-64].");
}

void refuse_as_no_name(std::string_view term) {
  const std::string_view before_slash = term.substr(0, term.find('/'));
  if (before_slash != term && is_address(before_slash))
    refuse(quote(term) + " is a subnet. Write a range, such as 10.0.0.[1-64].");
  refuse(quote(term) + " is not a host name or an address. " +
         (has_any_of(term, "/") ? "A host file is given as @FILE." : "Start a title or a remark with #."));
}

void refuse_foreign_comment(std::string_view line) {
  constexpr std::string_view directive = "#include";
  if (!line.starts_with(directive)) return;
  std::string first;
  std::string file;
  std::string more;
  std::istringstream(std::string(line)) >> first >> file >> more;
  if (first == directive && !file.empty() && more.empty())
    refuse(quote(line) + " takes more hosts from another file, as in pdsh. Put that file's lines here.");
}

void refuse_header(std::string_view word) {
  if (is_column_title(word)) refuse_as_header(word, false);
}

void refuse_foreign_line(std::span<const std::string> words) {
  std::string line;
  for (const std::string& word : words.first(std::min<std::size_t>(words.size(), 40)))
    line += (line.empty() ? "" : " ") + word;
  const auto refuse_if = [&](bool holds, const char* reason) {
    if (holds) refuse(fmt::format("{} {}", quote(line), reason));
  };
  const std::span names(words.begin(), std::ranges::find_if(words, is_setting));
  refuse_if(lower_case(words[0]).starts_with("nodename="),
            "looks like a line of slurm.conf. `sinfo -h -o %N` lists its hosts.");
  refuse_if(words[0] == "rank" && words.size() > 1 && has_digit(words[1].substr(0, 1)),
            "looks like a line of an MPI rank file. Give its host file.");
  refuse_if(words.size() > 1 && holds_only(words[0], "-*") && words[0].size() == 1,
            "looks like an item of a list, as in YAML. Give the names alone.");
  const std::vector<std::string_view> cells = cells_of(names);
  if (names.size() == words.size() && std::ranges::any_of(cells, is_column_title))
    refuse_as_header(line, cells.size() > 1);
  if (names.size() < 2) return;
  refuse_if(is_address(names[0]) && !is_address(names[1]),
            "looks like an address and its names, as in /etc/hosts. Give one name for each host.");
  refuse_if(std::ranges::any_of(names, is_address),
            "has an address beside another word. Give each host its own line, and its addresses as control= "
            "or rails=.");
  refuse_if(!has_digit(names[0]) && std::ranges::none_of(names.subspan(1), has_digit),
            "is not a host name. Start a title with #, and give each host its own line.");
  refuse_if(!std::ranges::all_of(names, has_digit),
            "is not a host name, and may be a title or a row of a table. Start a title with #, and give each "
            "host its own line.");
}

void refuse_table(std::span<const std::vector<std::string>> rows) {
  if (rows.size() < 2) return;
  const auto has_unlike_columns = [](const std::vector<std::string>& row) {
    const std::vector<std::string_view> cells = cells_of(row);
    return cells.size() > 1 && series_of(cells[0]) != series_of(cells.back());
  };
  const auto first_series = [](const std::vector<std::string>& row) {
    return series_of(row[0].substr(0, row[0].find(',')));
  };
  // In a list that is merely wrapped, the rows do not all change from one series to another.
  if (std::ranges::all_of(rows, has_unlike_columns) &&
      first_series(rows.back()) == first_series(rows[rows.size() - 2])) {
    refuse(
        "It looks like a table whose columns are not all hosts. Give only the column of names, and write the "
        "others as KEY=VALUE. If all are hosts, give each its own line.");
  }
}

}  // namespace cm::host_text
