#include "core/host_pattern.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "core/failure.hpp"
#include "core/foreign_lists.hpp"
#include "core/host_list.hpp"
#include "core/text.hpp"

namespace cm::host_text {
namespace {

constexpr auto npos = std::string_view::npos;
constexpr std::size_t longest_word = 255;

bool is_digits(std::string_view text) {
  return holds_only(text, "0123456789");
}

// MPI's "host:4". A bare IPv6 address has more than one colon, and keeps its last group.
std::string_view without_slot_count(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  if (colon == npos || colon == 0 || !is_digits(text.substr(colon + 1))) return text;
  const std::string_view host = text.substr(0, colon);
  return host.find(':') == npos || without_address_brackets(host) != host ? host : text;
}

// What tells a launcher how to log in, or how many tasks to start: pdsh's "ssh:", "user@", and Slurm's "*8".
std::string_view without_launch_details(std::string_view term) {
  for (const std::string_view transport : {"ssh:", "rsh:", "mrsh:", "exec:"}) {
    if (term.starts_with(transport) && !is_digits(term.substr(transport.size())))
      term.remove_prefix(transport.size());
  }
  if (const std::size_t at = term.find('@'); at != npos && is_identifier(term.substr(0, at)))
    term.remove_prefix(at + 1);
  const std::size_t star = term.rfind('*');
  return star != npos && star > 0 && is_digits(term.substr(star + 1)) ? term.substr(0, star) : term;
}

// As a spreadsheet may write a cell.
std::string_view without_quotes(std::string_view text) {
  const bool is_quoted =
      text.size() > 2 && text.front() == text.back() && (text[0] == '"' || text[0] == '\'');
  return is_quoted ? text.substr(1, text.size() - 2) : text;
}

bool is_host_name(const std::string& name) {
  if (Address::parse(name)) return true;
  const auto has = [&](const char* text) { return name.find(text) != npos; };
  return is_identifier(name) && !holds_only(name, "0123456789_-.") && name[0] != '.' && name[0] != '-' &&
         !name.ends_with('-') && !has("..") && !has(".-") && !has("-.");
}

// "01-03,7" gives 01, 02, 03 and 7, and "1-5/2" gives 1, 3 and 5.
std::vector<std::string> expand_ranges(std::string_view ranges, std::string_view pattern) {
  std::vector<std::string> numbers;
  for (const std::string_view range : split_commas(ranges)) {
    const std::string_view ends = range.substr(0, range.find('/'));
    const std::string_view stride = ends == range ? "1" : range.substr(ends.size() + 1);
    const std::size_t dash = ends.find('-');
    const std::string_view low = ends.substr(0, dash);
    const std::string_view high = dash == npos ? low : ends.substr(dash + 1);
    const auto bad = [&](std::string_view reason) {
      refuse(fmt::format("The range {} in {} {}.", quote(range), quote(pattern), reason));
    };
    if (range.find(':') != npos) bad("looks like Ansible's. Write LOW-HIGH");
    if (!is_digits(low) || !is_digits(high) || !is_digits(stride) || (dash == npos && ends != range))
      bad("is neither a number nor LOW-HIGH, with or without a /STEP");
    if (std::max({low.size(), high.size(), stride.size()}) > 18) bad("has more than 18 digits");
    const std::uint64_t first = parse_unsigned(low).value();
    const std::uint64_t last = parse_unsigned(high).value();
    const std::uint64_t step = parse_unsigned(stride).value();
    if (last < first) bad("runs backwards");
    if (step == 0) bad("has a step of 0");
    if (high.size() > low.size() && high[0] == '0') bad("pads only its end with zeros");
    if (numbers.size() + (last - first) / step >= most_hosts) refuse_size(pattern);
    for (std::uint64_t number = first; number <= last; number += step)
      numbers.push_back(fmt::format("{:0{}}", number, low.size()));
  }
  if (numbers.empty()) refuse(quote(pattern) + " has an empty range.");
  return numbers;
}

struct Term {
  char operation;  ///< One of , ! & ^
  std::string_view text;
};

std::vector<Term> terms_of(std::string_view expression) {
  std::vector<Term> terms;
  char operation = ',';
  bool in_brackets = false;
  std::size_t start = 0;
  for (std::size_t at = 0; at <= expression.size(); ++at) {
    const char letter = at < expression.size() ? expression[at] : ',';
    if (letter == '[' || letter == ']') in_brackets = letter == '[';
    if (!holds_only({&letter, 1}, ",!&^") || (in_brackets && at < expression.size())) continue;
    if (at > start) terms.push_back({std::exchange(operation, ','), expression.substr(start, at - start)});
    start = at + 1;
    if (letter == ',') continue;
    if (letter == '^' && terms.empty())
      refuse(quote(expression) + " starts with ^, which in pdsh names a file. Give a file alone, as @FILE.");
    if (terms.empty() || operation != ',')
      refuse(fmt::format("{} has no hosts before its {}.", quote(expression), letter));
    operation = letter;
  }
  if (operation != ',') refuse(fmt::format("{} has no hosts after its {}.", quote(expression), operation));
  return terms;
}

// Names in the order of their first mention, which can be taken out and put back.
class NameSet {
 public:
  void apply(char operation, const std::vector<std::string>& names) {
    std::unordered_set<std::string> keys;
    for (const std::string& name : names) {
      const auto [key, is_first] = keys.insert(key_of_host(name));
      if (!is_first || operation == '&') continue;
      const auto [place, is_new] = places_.try_emplace(*key, entries_.size());
      if (is_new) entries_.push_back({name, false});
      bool& is_in = entries_[place->second].second;
      is_in = operation == ',' || (operation == '^' && !is_in);
    }
    if (operation != '&') return;
    for (const auto& [key, place] : places_) entries_[place].second &= keys.contains(key);
  }

  std::size_t mentioned() const { return entries_.size(); }

  std::vector<std::string> names() && {
    std::vector<std::string> names;
    for (auto& [name, is_in] : entries_) {
      if (is_in) names.push_back(std::move(name));
    }
    return names;
  }

 private:
  std::vector<std::pair<std::string, bool>> entries_;
  std::unordered_map<std::string, std::size_t> places_;
};

}  // namespace

void refuse(const std::string& reason) {
  fail(error(cause::bad_argument, reason,
             "Give hosts as a,b or gpu[001-064], or in a file with lines of "
             "NAME [control=ADDRESS] [rails=ADDRESS|DEVICE:PORT,...] [LABEL=VALUE...]."));
}

void refuse_size(std::string_view pattern) {
  refuse(fmt::format("{} takes the list past the limit of {} hosts.", quote(pattern), most_hosts));
}

std::string quote(std::string_view text) {
  return fmt::format("\"{}{}\"", printable(text.substr(0, 80)), text.size() > 80 ? "..." : "");
}

void check_word(std::string_view word) {
  if (word.size() > longest_word)
    refuse(fmt::format("{} is longer than {} bytes.", quote(word), longest_word));
  if (printable(word) != word) refuse(quote(word) + " holds a control character, or is not UTF-8.");
}

bool holds_only(std::string_view text, std::string_view characters) {
  return !text.empty() && text.find_first_not_of(characters) == npos;
}

bool has_digit(std::string_view text) {
  return text.find_first_of("0123456789") != npos;
}

bool is_identifier(std::string_view text) {
  return holds_only(lower_case(std::string(text)), "abcdefghijklmnopqrstuvwxyz0123456789_-.");
}

bool is_setting(std::string_view word) {
  return word.find('=') != npos && is_identifier(word.substr(0, word.find('=')));
}

std::vector<std::string_view> split_commas(std::string_view text) {
  std::vector<std::string_view> parts;
  bool in_brackets = false;
  std::size_t start = 0;
  for (std::size_t at = 0; at <= text.size(); ++at) {
    if (at == text.size() || (text[at] == ',' && !in_brackets)) {
      if (at > start) parts.push_back(text.substr(start, at - start));
      start = at + 1;
    } else if (text[at] == '[' || text[at] == ']') {
      in_brackets = text[at] == '[';
    }
  }
  return parts;
}

std::string_view without_address_brackets(std::string_view text) {
  if (!text.starts_with('[') || !text.ends_with(']')) return text;
  const std::string_view inside = text.substr(1, text.size() - 2);
  return Address::parse(std::string(inside)) ? inside : text;
}

std::string key_of_host(const std::string& name) {
  const auto address = Address::parse(name);
  return address ? address->text() : lower_case(name);
}

std::vector<std::string> PatternReader::expand(std::string_view pattern) {
  std::vector<std::string> names(1);
  std::string_view rest = without_address_brackets(without_slot_count(pattern));
  while (true) {
    const std::size_t open = rest.find('[');
    const std::size_t close = rest.find(']');
    if (close < open) refuse(quote(pattern) + " has a ] with no [.");
    if (open != npos && close == npos) refuse(quote(pattern) + " has a [ with no ].");
    check_word(names.back().append(rest.substr(0, open)));
    for (std::size_t at = 0; at + 1 < names.size(); ++at) names[at] += rest.substr(0, open);
    if (open == npos) break;

    const std::vector<std::string> numbers = expand_ranges(rest.substr(open + 1, close - open - 1), pattern);
    if (names.size() * numbers.size() > most_hosts) refuse_size(pattern);
    std::vector<std::string> longer;
    for (const std::string& name : names) {
      for (const std::string& number : numbers) longer.push_back(name + number);
    }
    names = std::move(longer);
    rest.remove_prefix(close + 1);
  }
  spend(names.size() - 1);
  for (const std::string& name : names) check_word(name);
  return names;
}

void PatternReader::spend(std::size_t work) {
  spent_ += work;
  if (spent_ > 16 * most_hosts) refuse("Its ranges repeat the same hosts too often.");
}

std::vector<std::string> PatternReader::hosts_in(std::string_view term) {
  if (is_setting(term)) refuse(quote(term) + " stands where a host's name should.");
  const std::string_view pattern = without_launch_details(term);
  refuse_foreign_term(pattern);
  std::vector<std::string> names = expand(pattern);
  if (!std::ranges::all_of(names, is_host_name)) refuse_as_no_name(term);
  return names;
}

Selection PatternReader::select(std::string_view expression) {
  Selection selection;
  NameSet set;
  for (const Term& term : terms_of(expression)) {
    const std::string_view text = without_quotes(term.text);
    if (term.operation == ',' && text.starts_with('-') && !holds_only(text, "-")) {
      std::ranges::move(hosts_in(text.substr(1)), std::back_inserter(selection.excluded));
      continue;
    }
    if (term.operation == '&') spend(set.mentioned());
    set.apply(term.operation, hosts_in(text));
  }
  selection.names = std::move(set).names();
  return selection;
}

std::vector<std::string> PatternReader::aliases(std::string_view list) {
  std::vector<std::string> names;
  for (const std::string_view pattern : split_commas(list))
    std::ranges::move(expand(pattern), std::back_inserter(names));
  return names;
}

}  // namespace cm::host_text
