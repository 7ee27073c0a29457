#include "core/host_list.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <unordered_map>

#include "core/failure.hpp"
#include "core/text.hpp"

namespace cm {
namespace {

constexpr auto npos = std::string_view::npos;
constexpr std::size_t longest_word = 255;
constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";

[[noreturn]] void refuse(const std::string& reason) {
  fail(error(cause::bad_argument, reason,
             "Give hosts as a,b or gpu[001-064], or in a file with lines of "
             "NAME [control=ADDRESS] [rails=ADDRESS|DEVICE:PORT,...] [LABEL=VALUE...]."));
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

bool is_digits(std::string_view text) {
  return holds_only(text, "0123456789");
}

bool is_identifier(std::string_view text) {
  return holds_only(lower_case(std::string(text)), "abcdefghijklmnopqrstuvwxyz0123456789_-.");
}

bool is_setting(std::string_view word) {
  return word.find('=') != npos && is_identifier(word.substr(0, word.find('=')));
}

// The parts between commas that are not inside brackets, without the empty ones.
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

// The length of the white space that `text` starts with. A no-break space comes with text from a web page,
// and a byte order mark with each of several files put end to end.
std::size_t space_length(std::string_view text) {
  if (std::isspace(static_cast<unsigned char>(text[0])) != 0) return 1;
  return text.starts_with("\xc2\xa0") ? 2 : text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0;
}

// The words before a comment. A value may stand in double quotes, to hold spaces or #.
std::vector<std::string> split_words(std::string_view line) {
  std::vector<std::string> words(1);
  char last = 0;  // The last character that was not white space.
  while (!line.empty() && line[0] != '#') {
    std::size_t used = space_length(line);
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
    if (space_length(line) == 0) last = line[0];
    line.remove_prefix(used);
  }
  if (words.back().empty()) words.pop_back();
  return words;
}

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

std::string_view without_address_brackets(std::string_view text) {
  if (!text.starts_with('[') || !text.ends_with(']')) return text;
  const std::string_view inside = text.substr(1, text.size() - 2);
  return Address::parse(std::string(inside)) ? inside : text;
}

// MPI's "host:4". A bare IPv6 address has more than one colon, and keeps its last group.
std::string_view without_slot_count(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  if (colon == npos || colon == 0 || !is_digits(text.substr(colon + 1))) return text;
  const std::string_view host = text.substr(0, colon);
  return host.find(':') == npos || without_address_brackets(host) != host ? host : text;
}

[[noreturn]] void refuse_size(std::string_view pattern) {
  refuse(fmt::format("{} takes the list past the limit of {} hosts.", quote(pattern), most_hosts));
}

// "01-03,7" gives 01, 02, 03 and 7.
std::vector<std::string> expand_ranges(std::string_view ranges, std::string_view pattern) {
  std::vector<std::string> numbers;
  for (const std::string_view range : split_commas(ranges)) {
    const std::size_t dash = range.find('-');
    const std::string_view low = range.substr(0, dash);
    const std::string_view high = dash == npos ? low : range.substr(dash + 1);
    const auto bad = [&](std::string_view reason) {
      refuse(fmt::format("The range {} in {} {}.", quote(range), quote(pattern), reason));
    };
    if (!is_digits(low) || !is_digits(high)) bad("is neither a number nor LOW-HIGH");
    if (std::max(low.size(), high.size()) > 18) bad("has more than 18 digits");
    const std::uint64_t first = parse_unsigned(low).value();
    const std::uint64_t last = parse_unsigned(high).value();
    if (last < first) bad("runs backwards");
    if (high.size() > low.size() && high[0] == '0') bad("pads only its end with zeros");
    if (numbers.size() + (last - first) >= most_hosts) refuse_size(pattern);
    for (std::uint64_t number = first; number <= last; ++number) {
      numbers.push_back(fmt::format("{:0{}}", number, low.size()));
    }
  }
  if (numbers.empty()) refuse(quote(pattern) + " has an empty range.");
  return numbers;
}

std::vector<std::string> expand(std::string_view pattern) {
  std::vector<std::string> names(1);
  std::string_view rest = without_address_brackets(without_slot_count(pattern));
  while (true) {
    const std::size_t open = rest.find('[');
    const std::size_t close = rest.find(']');
    if (close < open) refuse(quote(pattern) + " has a ] with no [.");
    if (open != npos && close == npos) refuse(quote(pattern) + " has a [ with no ].");
    check_word(names.back().append(rest.substr(0, open)));
    for (std::size_t at = 0; at + 1 < names.size(); ++at) names[at] += rest.substr(0, open);
    if (open == npos) return names;

    const std::vector<std::string> numbers = expand_ranges(rest.substr(open + 1, close - open - 1), pattern);
    if (names.size() * numbers.size() > most_hosts) refuse_size(pattern);
    std::vector<std::string> longer;
    for (const std::string& name : names) {
      for (const std::string& number : numbers) longer.push_back(name + number);
    }
    names = std::move(longer);
    rest.remove_prefix(close + 1);
  }
}

Rail parse_rail(std::string_view text) {
  check_word(text);
  if (same_host_name(text, "all")) return {};
  if (const auto address = Address::parse(std::string(without_address_brackets(text)))) {
    if (address->is_any() || address->is_multicast())
      refuse(quote(text) + " is not the address of one port.");
    return {.address = address};
  }
  const std::size_t colon = text.find(':');
  const std::string_view device = text.substr(0, colon);
  const auto port = colon == npos ? 1 : parse_unsigned(text.substr(colon + 1));
  if (!is_identifier(device) || holds_only(device, "0123456789.") || !port) {
    refuse(fmt::format("The rail {} is neither an address nor DEVICE:PORT.", quote(text)));
  }
  if (*port < 1 || *port > 255) refuse(fmt::format("The port of {} is not from 1 to 255.", quote(text)));
  return {.device = std::string(device), .port = static_cast<std::uint8_t>(*port)};
}

// Adds what `more` says to `host`.
void merge(Host& host, const Host& more) {
  const auto settle = [&](std::string_view key, auto& known, const auto& value) {
    if (value.empty()) return;
    if (!known.empty() && known != value) {
      refuse(fmt::format("{} already has a different {}=.", quote(host.name), key));
    }
    known = value;
  };
  settle("control", host.control, more.control);
  settle("rails", host.rails, more.rails);
  for (const auto& [key, value] : more.labels) settle(key, host.labels[key], value);
  if (host.labels.size() > most_labels) {
    refuse(fmt::format("{} has more than {} labels.", quote(host.name), most_labels));
  }
}

Host parse_setting(std::string_view word) {
  if (!is_setting(word)) {
    refuse(quote(word) + " is not KEY=VALUE. Give each host its own line, or put commas between names.");
  }
  const std::string key = lower_case(std::string(word.substr(0, word.find('='))));
  const std::string_view value = word.substr(key.size() + 1);
  if (value.empty()) refuse(quote(word) + " has no value.");
  if (key == "rails") return {.rails = parse_rails(value)};
  check_word(word);
  if (key == "slots" || key == "max_slots" || key == "max-slots") return {};
  const bool near_miss =
      key != "control" && (key.starts_with("rail") || key.starts_with("con") || key == "ctrl");
  if (near_miss && Address::parse(std::string(value.substr(0, value.find(','))))) {
    refuse(quote(word) + " would be only a label. Write rails= or control=.");
  }
  if (key != "control") return {.labels = {{key, std::string(value)}}};
  const std::string control(without_address_brackets(value));
  if (!Address::parse(control) && (!is_identifier(control) || holds_only(control, "0123456789."))) {
    refuse(quote(word) + " is neither an address nor a host name.");
  }
  return {.control = control};
}

class HostSet {
 public:
  void add(std::string_view list, const Host& settings) {
    const bool is_for_one_host =
        !settings.control.empty() || std::any_of(settings.rails.begin(), settings.rails.end(),
                                                 [](const Rail& rail) { return rail.address.has_value(); });
    std::size_t count = 0;
    for (const std::string_view pattern : split_commas(list)) {
      if (is_setting(pattern)) refuse(quote(pattern) + " stands where a host's name should.");
      const std::vector<std::string> names = expand(pattern);
      count += names.size();
      if (count > 1 && is_for_one_host)
        refuse(quote(list) + " is several hosts, which cannot share an address.");
      // Repeats add no host, so without this a short text could ask for any amount of work.
      expanded_ += names.size() - 1;
      if (expanded_ > 16 * most_hosts) refuse("Its ranges repeat the same hosts too often.");
      for (const std::string& name : names) merge(find_or_add(name, pattern), settings);
    }
  }

  std::vector<Host> take(std::string_view source) {
    if (hosts_.empty()) refuse(fmt::format("{} names no host.", source));
    return std::move(hosts_);
  }

 private:
  Host& find_or_add(const std::string& name, std::string_view pattern) {
    check_word(name);
    const auto address = Address::parse(name);
    const auto [entry, is_new] = places_.emplace(address ? address->text() : lower_case(name), hosts_.size());
    if (is_new && hosts_.size() == most_hosts) refuse_size(pattern);
    if (is_new) hosts_.push_back({name});
    return hosts_[entry->second];
  }

  std::vector<Host> hosts_;
  std::unordered_map<std::string, std::size_t> places_;
  std::size_t expanded_ = 0;
};

void read_line(std::string_view line, HostSet& hosts) {
  const std::vector<std::string> words = join_loose_words(split_words(line));
  if (words.empty()) return;
  Host settings{words[0]};
  for (std::size_t at = 1; at < words.size(); ++at) merge(settings, parse_setting(words[at]));
  hosts.add(words[0], settings);
}

}  // namespace

std::string Rail::text() const {
  return address ? address->text() : is_all() ? "all" : fmt::format("{}:{}", device, port);
}

std::vector<Host> parse_host_list(std::string_view text) {
  std::string list;
  while (!text.empty()) {
    const std::size_t space = space_length(text);
    list += space > 0 ? ',' : text[0];
    text.remove_prefix(std::max<std::size_t>(space, 1));
  }
  HostSet hosts;
  hosts.add(list, {});
  return hosts.take("The host list");
}

std::vector<Host> parse_host_file(std::string_view text, std::string_view file_name) {
  if (text.find('\0') != npos) {
    refuse(fmt::format("{} is UTF-16 or not text. Save it as UTF-8.", file_name));
  }
  HostSet hosts;
  for (std::size_t number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    try {
      read_line(line, hosts);
    } catch (const Failure& failure) {
      refuse(fmt::format("{}, line {}: {}", file_name, number, failure.what()));
    }
    text.remove_prefix(line.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : text.empty() ? 0 : 1);
  }
  return hosts.take(file_name);
}

std::vector<Rail> parse_rails(std::string_view text) {
  std::vector<Rail> rails;
  for (const std::string_view part : split_commas(text)) {
    const Rail rail = parse_rail(part);
    if (std::find(rails.begin(), rails.end(), rail) == rails.end()) rails.push_back(rail);
    if (rails.size() > most_rails) refuse(fmt::format("A host has at most {} rails.", most_rails));
  }
  if (rails.empty()) refuse("The list of rails is empty.");
  if (rails.size() > 1 && std::find(rails.begin(), rails.end(), Rail{}) != rails.end()) {
    refuse(fmt::format("The rails {} hold \"all\", which must stand alone.", quote(text)));
  }
  return rails;
}

bool same_host_name(std::string_view first, std::string_view second) {
  return std::equal(
      first.begin(), first.end(), second.begin(), second.end(),
      [](unsigned char one, unsigned char other) { return std::tolower(one) == std::tolower(other); });
}

}  // namespace cm
