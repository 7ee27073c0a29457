#include "core/host_list.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <unordered_map>
#include <unordered_set>

#include "core/failure.hpp"
#include "core/foreign_lists.hpp"
#include "core/host_pattern.hpp"
#include "core/host_settings.hpp"
#include "core/text.hpp"

namespace cm::host_text {
namespace {

constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";

// The length of the white space that `text` starts with. A no-break space comes with text from a web page,
// and a byte order mark with each of several files put end to end.
std::size_t space_length(std::string_view text) {
  if (std::isspace(static_cast<unsigned char>(text[0])) != 0) return 1;
  return text.starts_with("\xc2\xa0") ? 2 : text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0;
}

// Splits lines into words, without the comments: #, and Open MPI's // and /* */.
class WordReader {
 public:
  // A value may stand in double quotes, to hold spaces or #.
  std::vector<std::string> words_of(std::string_view line) {
    std::vector<std::string> words(1);
    bool in_settings = false;
    char last = 0;  // The last character that was not white space.
    while (skip_comments(line, words.back().empty() && last != '=')) {
      const bool ends_name = line[0] == ';' && last != 0 && !in_settings;
      std::size_t used = ends_name ? 1 : space_length(line);
      if (used > 0) {
        if (!words.back().empty()) words.emplace_back();
      } else if (line[0] == '"' && last == '=') {
        used = line.find('"', 1) + 1;
        if (used == 0) refuse(quote(line) + " has no closing quote.");
        words.back() += line.substr(1, used - 2);
      } else {
        used = 1;
        words.back() += line[0];
      }
      in_settings = in_settings || line[0] == '=';
      if (space_length(line) == 0) last = line[0];
      line.remove_prefix(used);
    }
    if (words.back().empty()) words.pop_back();
    return words;
  }

  bool is_in_comment() const { return in_comment_; }

 private:
  // False at the end of the line.
  bool skip_comments(std::string_view& line, bool between_words) {
    while (in_comment_ || (between_words && line.starts_with("/*"))) {
      const std::size_t end = line.find("*/", in_comment_ ? 0 : 2);
      in_comment_ = end == std::string_view::npos;
      if (in_comment_) return false;
      line.remove_prefix(end + 2);
    }
    return !line.empty() && line[0] != '#' && !(between_words && line.starts_with("//"));
  }

  bool in_comment_ = false;
};

// Makes one word of "slots = 8" and of "a, b".
std::vector<std::string> join_loose_words(const std::vector<std::string>& words) {
  std::vector<std::string> joined;
  for (const std::string& word : words) {
    const bool follows_on =
        !joined.empty() &&
        (word[0] == '=' || word[0] == ',' ||
         (!is_setting(word) && (joined.back().back() == '=' || joined.back().back() == ',')));
    if (!follows_on) joined.emplace_back();
    joined.back() += word;
  }
  return joined;
}

class HostSet {
 public:
  struct Exclusion {
    std::size_t line;
    std::string expression;
    std::vector<std::string> names;
  };

  void add(std::string_view expression, const Host& settings, std::size_t line = 0) {
    Selection selection =
        settings.control.empty() ? patterns_.select(expression) : Selection{patterns_.aliases(expression)};
    for (const std::string& name : selection.names) merge(find_or_add(name, expression), settings);
    for (const std::string& name : selection.excluded) excluded_.insert(key_of_host(name));
    if (!selection.excluded.empty())
      exclusions_.push_back({line, std::string(expression), std::move(selection.excluded)});
    added_ += selection.names.size();
  }

  void add_line(std::span<const std::string> words, std::size_t line) {
    const std::span names(words.begin(), std::ranges::find_if(words.subspan(1), is_setting));
    Host settings{words[0]};
    for (const std::string& word : words.subspan(names.size())) merge(settings, parse_setting(word));
    added_ = 0;
    // Open MPI leaves a host out with ^.
    for (const std::string& name : names)
      add(name.starts_with('^') && settings.control.empty() ? '-' + name.substr(1) : name, settings, line);
    const bool has_address =
        !settings.control.empty() ||
        std::ranges::any_of(settings.rails, [](const Rail& rail) { return rail.address.has_value(); });
    if (added_ > 1 && has_address)
      refuse(quote(words[0]) + " is several hosts, which cannot share an address.");
  }

  /// The first that takes nothing out, or null.
  const Exclusion* find_idle_exclusion() const {
    const auto is_listed = [&](const std::string& name) { return places_.contains(key_of_host(name)); };
    const auto idle = std::ranges::find_if(
        exclusions_, [&](const Exclusion& one) { return std::ranges::none_of(one.names, is_listed); });
    return idle != exclusions_.end() ? &*idle : nullptr;
  }

  std::vector<Host> take(std::string_view source) {
    std::erase_if(hosts_, [&](const Host& host) { return excluded_.contains(key_of_host(host.name)); });
    if (hosts_.empty()) refuse(fmt::format("{} names no host.", source));
    return std::move(hosts_);
  }

 private:
  Host& find_or_add(const std::string& name, std::string_view expression) {
    const auto [entry, is_new] = places_.emplace(key_of_host(name), hosts_.size());
    if (is_new && hosts_.size() == most_hosts) refuse_size(expression);
    if (is_new) hosts_.push_back({name});
    return hosts_[entry->second];
  }

  PatternReader patterns_;
  std::vector<Host> hosts_;
  std::unordered_map<std::string, std::size_t> places_;
  std::unordered_set<std::string> excluded_;
  std::vector<Exclusion> exclusions_;
  std::size_t added_ = 0;
};

class HostFile {
 public:
  explicit HostFile(std::string_view name) : name_(name) {}

  void read(std::string_view line) {
    ++lines_;
    at_line(lines_, [&] {
      if (!reader_.is_in_comment()) {
        comment_line_ = lines_;
        refuse_foreign_comment(line.substr(line.starts_with(byte_order_mark) ? byte_order_mark.size() : 0));
      }
      std::vector<std::string> words = join_loose_words(reader_.words_of(line));
      if (words.empty()) return;
      refuse_foreign_line(words);
      hosts_.add_line(words, lines_);
      if (std::ranges::any_of(words, is_setting) || rows_.size() == most_hosts) return;
      if (rows_.empty()) first_row_ = lines_;
      rows_.push_back(std::move(words));
    });
  }

  std::vector<Host> finish() {
    if (reader_.is_in_comment())
      at_line(comment_line_, [] { refuse("The comment that starts with /* has no end."); });
    at_line(first_row_, [&] { refuse_table(rows_); });
    // In a file, such a dash is more likely a bullet.
    if (const HostSet::Exclusion* idle = hosts_.find_idle_exclusion()) {
      at_line(idle->line, [&] {
        refuse(quote(idle->expression) +
               " would leave out a host that is not listed. If it should be tested, give its name alone.");
      });
    }
    return hosts_.take(name_);
  }

 private:
  void at_line(std::size_t number, const auto& step) const {
    try {
      step();
    } catch (const Failure& failure) {
      refuse(fmt::format("{}, line {}: {}", name_, number, failure.what()));
    }
  }

  const std::string_view name_;
  WordReader reader_;
  HostSet hosts_;
  std::vector<std::vector<std::string>> rows_;
  std::size_t lines_ = 0;
  std::size_t comment_line_ = 0;
  std::size_t first_row_ = 0;
};

}  // namespace
}  // namespace cm::host_text

namespace cm {

std::vector<Host> parse_host_list(std::string_view text) {
  std::string list;
  while (!text.empty()) {
    const std::size_t space = host_text::space_length(text);
    list += space > 0 ? ',' : text[0];
    text.remove_prefix(std::max<std::size_t>(space, 1));
  }
  host_text::refuse_header(list.substr(0, list.find(',')));
  host_text::HostSet hosts;
  hosts.add(list, {});
  return hosts.take("The host list");
}

std::vector<Host> parse_host_file(std::string_view text, std::string_view file_name) {
  if (text.find('\0') != std::string_view::npos)
    host_text::refuse(fmt::format("{} is UTF-16 or not text. Save it as UTF-8.", file_name));
  host_text::HostFile file(file_name);
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    file.read(line);
    text.remove_prefix(line.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : text.empty() ? 0 : 1);
  }
  return file.finish();
}

bool same_host_name(std::string_view first, std::string_view second) {
  return std::equal(
      first.begin(), first.end(), second.begin(), second.end(),
      [](unsigned char one, unsigned char other) { return std::tolower(one) == std::tolower(other); });
}

}  // namespace cm
