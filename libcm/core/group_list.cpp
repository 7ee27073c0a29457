#include "core/group_list.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/group_line.hpp"
#include "core/text.hpp"

namespace cm::group_text {
namespace {

constexpr std::string_view data_headings[] = {"addr",   "address", "dest",   "destination", "dst",  "group",
                                              "groups", "ip",      "mcast",  "multicast",   "port", "ports",
                                              "range",  "sender",  "source", "sources",     "src",  "udp"};
constexpr std::string_view note_headings[] = {"channel", "comment", "comments", "description",
                                              "feed",    "label",   "name",     "note",
                                              "notes",   "remark",  "remarks",  "service"};

bool is_among(std::span<const std::string_view> known, std::string_view word) {
  return std::ranges::find(known, word) != known.end();
}

// No-break spaces come with text from a web page, and a byte order mark with each of several joined files.
std::string without_comment(std::string_view line) {
  std::string plain;
  bool quoted = false;
  while (!line.empty()) {
    const bool starts_word = plain.empty() || plain.back() == ' ' || plain.back() == '\t';
    if (!quoted && (line[0] == '#' || (starts_word && line.starts_with("//")))) break;
    const std::size_t odd_space = line.starts_with("\xc2\xa0") ? 2 : line.starts_with("\xef\xbb\xbf") ? 3 : 0;
    quoted = quoted != (line[0] == '"');
    plain += odd_space > 0 ? ' ' : line[0];
    line.remove_prefix(std::max<std::size_t>(odd_space, 1));
  }
  return plain;
}

// The header row of a table. It matters only if some columns hold notes, which are not read.
class Columns {
 public:
  /// Nothing unless `line` is a header row.
  static std::optional<Columns> of(const std::string& line) {
    const auto words_in = [](const std::string& text) { return split_at(lower_case(text), " \t,;\"_-"); };
    const auto names_data = [](const std::string& word) { return is_among(data_headings, word); };
    const auto names_note = [](const std::string& word) { return is_among(note_headings, word); };
    if (line.find_first_of(".:") != std::string::npos || std::ranges::none_of(words_in(line), names_data))
      return std::nullopt;
    Columns columns;
    const std::size_t first = line.find_first_of(",;\t", line.find_first_not_of(" \t"));
    columns.separator_ = first == std::string::npos ? ' ' : line[first];
    for (const std::string& heading : columns.cells_of(line)) {
      const std::vector<std::string> words = words_in(heading);
      // "Group name" is a note, and "Feed port" is not.
      columns.is_note_.push_back(!words.empty() && names_note(words.back()));
      const auto has = [&](std::string_view word) { return std::ranges::count(words, word) > 0; };
      const bool is_known = std::ranges::all_of(
          words, [&](const std::string& word) { return names_data(word) || names_note(word); });
      const bool is_source_port = has("port") && (has("source") || has("src") || has("sender"));
      if (!columns.is_note_.back() && (!is_known || is_source_port))
        refuse(quote(heading) + " is not a column that is known: group, port, source, name or comment.");
    }
    return columns;
  }

  std::string without_notes(const std::string& line) const {
    if (std::ranges::count(is_note_, true) == 0) return line;
    std::string data;
    std::size_t column = 0;
    for (const std::string& cell : cells_of(line)) {
      if (!is_note_[std::min(column++, is_note_.size() - 1)]) data += cell + ' ';
    }
    if (is_blank(data) && !is_blank(line)) refuse(quote(line) + " has nothing in the column of groups.");
    return data;
  }

 private:
  std::vector<std::string> cells_of(const std::string& line) const {
    std::vector<std::string> cells(1);
    bool quoted = false;
    for (const char letter : line) {
      quoted = quoted != (letter == '"');
      if (quoted || letter != separator_) {
        cells.back() += letter;
      } else if (separator_ != ' ' || !cells.back().empty()) {
        cells.emplace_back();
      }
    }
    if (quoted) refuse(quote(line) + " has no closing quote.");
    return cells;
  }

  char separator_ = ' ';
  std::vector<bool> is_note_;
};

class GroupFile {
 public:
  void read(std::string_view raw) {
    constexpr std::size_t longest_line = 4096;
    if (raw.size() > longest_line) refuse(fmt::format("It is longer than {} bytes.", longest_line));
    const std::string line = without_comment(raw);
    if (is_blank(line)) return;
    if (groups_.empty() && !columns_) {
      if (line.find("sep=") != std::string::npos && line.size() <= 8)
        return;  // A spreadsheet names its separator.
      columns_ = Columns::of(line);
      if (columns_) return;
    }
    for (const ListedGroup& entry : parse_group_line(columns_ ? columns_->without_notes(line) : line))
      add(entry);
  }

  std::vector<ListedGroup> take() { return std::move(groups_); }

 private:
  void add(const ListedGroup& entry) {
    if (++named_ > most_listed_groups) refuse(fmt::format("A list may have {} groups.", most_listed_groups));
    if (!groups_.empty() && entry.group.family() != groups_.front().group.family())
      refuse("A list is all IPv4 or all IPv6. Make one for each.");
    const bool has_source = entry.source.has_value();
    if (has_source_.try_emplace({entry.group, entry.port}, has_source).first->second != has_source)
      refuse(entry.group.text() + " is listed both with a source and without one. Keep one of the two.");
    if (seen_.insert(entry).second) groups_.push_back(entry);
  }

  std::optional<Columns> columns_;
  std::vector<ListedGroup> groups_;
  std::set<ListedGroup> seen_;
  std::map<ListedGroup, bool> has_source_;
  std::size_t named_ = 0;
};

}  // namespace
}  // namespace cm::group_text

namespace cm {

std::string ListedGroup::text() const {
  return (port ? with_port(group, *port) : group.text()) + (source ? ' ' + source->text() : "");
}

std::strong_ordering ListedGroup::operator<=>(const ListedGroup& other) const {
  const auto key = [](const ListedGroup& entry) {
    return std::tuple(entry.group.gid(), entry.port, entry.source ? entry.source->gid() : Gid{});
  };
  return key(*this) <=> key(other);
}

std::vector<ListedGroup> parse_group_list(std::string_view text, std::string_view file_name) {
  if (text.find('\0') != std::string_view::npos)
    group_text::refuse(fmt::format("{} is UTF-16 or not text. Save it as UTF-8.", file_name));
  group_text::GroupFile file;
  for (std::size_t number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    try {
      file.read(line);
    } catch (const Failure& failure) {
      group_text::refuse(fmt::format("{}, line {}: {}", file_name, number, failure.what()));
    }
    text.remove_prefix(line.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : text.empty() ? 0 : 1);
  }
  std::vector<ListedGroup> groups = file.take();
  if (groups.empty()) group_text::refuse(fmt::format("{} names no group.", file_name));
  return groups;
}

bool is_source_specific(const Address& group) {
  const auto& bytes = group.gid().bytes;
  if (group.family() == Address::Family::Ipv4) return bytes[12] == 232;
  // With a prefix in it, an address in ff3x::/16 is an ordinary group (RFC 3306).
  return group.family() == Address::Family::Ipv6 && bytes[0] == 0xff && bytes[1] >> 4 == 3 && bytes[2] == 0 &&
         bytes[3] == 0;
}

std::optional<Finding> source_missing_warning(std::span<const ListedGroup> groups) {
  std::vector<Address> bare;
  for (const ListedGroup& entry : groups) {
    if (!entry.source && is_source_specific(entry.group)) bare.push_back(entry.group);
  }
  if (bare.empty()) return std::nullopt;
  return warning(
             cause::source_missing,
             fmt::format("{} {} source-specific, and joined with no source. Routers ignore such a join, so "
                         "only a sender on this network can be heard.",
                         ranges_of(bare), bare.size() == 1 ? "is" : "are"),
             "Name the sender with --source, or after the group in the group list.")
      .with("groups", ranges_of(bare, 16));
}

std::string ranges_of(std::vector<Address> groups, std::size_t most) {
  std::ranges::sort(groups, {}, &Address::gid);
  groups.erase(std::unique(groups.begin(), groups.end()), groups.end());
  std::vector<std::string> runs;
  std::size_t first = 0;
  while (first < groups.size() && runs.size() < most) {
    std::size_t last = first;
    while (last + 1 < groups.size() && groups[last + 1] == groups[last].plus(1)) ++last;
    runs.push_back(groups[first].text() + (last > first ? '-' + groups[last].text() : ""));
    first = last + 1;
  }
  if (first < groups.size()) runs.push_back(fmt::format("{} more", groups.size() - first));
  return list_of(runs, runs.size());
}

std::string with_port(const Address& address, std::uint16_t port) {
  return address.family() == Address::Family::Ipv4 ? fmt::format("{}:{}", address.text(), port)
                                                   : fmt::format("[{}]:{}", address.text(), port);
}

}  // namespace cm
