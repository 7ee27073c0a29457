// One line of a group list. Its fields may come in any order, since each shows what it is: a multicast
// address is the group, any other the source, and a number the port.
#include "core/group_line.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/group_list.hpp"
#include "core/text.hpp"

namespace cm::group_text {
namespace {

constexpr std::string_view field_separators = " \t\v\f,;\"()@";

bool is_decimal(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

std::uint32_t low_word(const Address& address) {
  return static_cast<std::uint32_t>(address.gid().guid());
}

Address address_in(const std::string& text, std::string_view field) {
  const auto address = text.find('%') == std::string::npos ? Address::parse(text) : std::nullopt;
  if (!address) refuse(quote(field) + " is not a group, a range, a port or a numeric source.");
  return *address;
}

// Makes one field of "239.1.1.1 - 239.1.1.9".
std::vector<std::string> fields_of(std::string_view line) {
  std::vector<std::string> fields;
  for (const std::string& word : split_at(line, field_separators)) {
    if (fields.empty() || (word[0] != '-' && fields.back().back() != '-')) fields.emplace_back();
    fields.back() += word;
  }
  return fields;
}

class GroupLine {
 public:
  void take(const std::string& field) {
    std::string text = lower_case(field);
    if (text.starts_with("udp://") || text.starts_with("rtp://")) text.erase(0, 6);
    if (text.empty() || text == "*") return;  // The star of (*,G) is any source.
    if (is_decimal(text)) return take_port(text);
    const bool has_port = cut_port(text);
    const std::size_t mark = text.find_first_of("-/");
    const Address address = address_in(text.substr(0, mark), field);
    if (!address.is_multicast()) {
      if (has_port || mark != std::string::npos) refuse(quote(field) + " is not a multicast address.");
      if (source_) refuse("It has two sources, or a group that is not a multicast address.");
      source_ = address;
      return;
    }
    if (first_) refuse("It has two groups. Put each on a line of its own, or write a range as FIRST-LAST.");
    first_ = address;
    if (mark == std::string::npos) return;
    const std::string rest = text.substr(mark + 1);
    count_ = text[mark] == '/' ? size_of_prefix(rest, field) : size_of_range(rest, field);
    if (count_ > most_listed_groups)
      refuse(fmt::format("{} is more than the {} groups that a list may have.", quote(field),
                         most_listed_groups));
  }

  std::vector<ListedGroup> groups() const {
    if (!first_) refuse(source_ ? source_->text() + " is not a multicast address." : "It names no group.");
    if (source_) require_source_for(*first_, *source_);
    std::vector<ListedGroup> all;
    all.reserve(count_);
    for (std::uint32_t step = 0; step < count_; ++step) all.push_back({first_->plus(step), port_, source_});
    return all;
  }

 private:
  void take_port(const std::string& text) {
    const std::uint64_t number = is_decimal(text) ? parse_unsigned(text).value_or(0) : 0;
    if (number == 0 || number > UINT16_MAX) refuse(quote(text) + " is not a port from 1 to 65535.");
    if (port_) refuse("It has two ports. Put each on a line of its own.");
    port_ = static_cast<std::uint16_t>(number);
  }

  // From GROUP:PORT or [GROUP]:PORT.
  bool cut_port(std::string& text) {
    const std::size_t colon = text.rfind(':');
    const bool has_port = colon != std::string::npos && colon > 0 &&
                          (text[colon - 1] == ']' || (colon == text.find(':') && text.find('.') < colon));
    if (has_port) {
      take_port(text.substr(colon + 1));
      text.erase(colon);
    }
    if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
    return has_port;
  }

  std::uint64_t size_of_prefix(const std::string& length, std::string_view field) const {
    const std::uint64_t bits = first_->family() == Address::Family::Ipv4 ? 32 : 128;
    const std::uint64_t fixed = is_decimal(length) ? parse_unsigned(length).value_or(UINT64_MAX) : UINT64_MAX;
    if (fixed > bits) refuse(fmt::format("{} has no prefix length from 0 to {}.", quote(field), bits));
    const std::uint64_t size = std::uint64_t{1} << std::min<std::uint64_t>(bits - fixed, 32);
    if (size <= most_listed_groups && low_word(*first_) % size != 0)
      refuse(quote(field) + " does not start at its prefix. Write the range as FIRST-LAST.");
    return size;
  }

  std::uint64_t size_of_range(const std::string& end, std::string_view field) const {
    const std::string first = first_->text();
    const bool is_last_byte = first_->family() == Address::Family::Ipv4 && is_decimal(end);
    const Address last = address_in(is_last_byte ? first.substr(0, first.rfind('.') + 1) + end : end, field);
    if (!last.is_multicast() || last.family() != first_->family())
      refuse(quote(field) + " does not end at a group of the same kind.");
    if (last.gid() < first_->gid()) refuse(quote(field) + " ends before it starts.");
    const std::uint32_t steps = low_word(last) - low_word(*first_);
    return first_->plus(steps) == last ? std::uint64_t{steps} + 1 : UINT64_MAX;
  }

  std::optional<Address> first_;
  std::uint64_t count_ = 1;
  std::optional<std::uint16_t> port_;
  std::optional<Address> source_;
};

}  // namespace

void refuse(std::string message) {
  fail(error(cause::bad_argument, std::move(message),
             "Write GROUP[:PORT] [SOURCE], one a line. GROUP may be FIRST-LAST or PREFIX/LENGTH."));
}

std::string quote(std::string_view text) {
  constexpr std::size_t most_shown = 100;
  return fmt::format("\"{}{}\"", printable(text.substr(0, most_shown)),
                     text.size() > most_shown ? "..." : "");
}

std::vector<std::string> split_at(std::string_view text, std::string_view separators) {
  std::vector<std::string> parts;
  while (!text.empty()) {
    const std::string_view part = text.substr(0, text.find_first_of(separators));
    if (!part.empty()) parts.emplace_back(part);
    text.remove_prefix(std::min(part.size() + 1, text.size()));
  }
  return parts;
}

bool is_blank(std::string_view line) {
  return line.find_first_not_of(field_separators) == std::string_view::npos;
}

}  // namespace cm::group_text

namespace cm {

std::vector<ListedGroup> parse_group_line(std::string_view line) {
  group_text::GroupLine parsed;
  for (const std::string& field : group_text::fields_of(line)) parsed.take(field);
  return parsed.groups();
}

void require_source_for(const Address& group, const Address& source) {
  const bool is_broadcast = source == Address::parse("255.255.255.255");
  if (source.is_any() || source.is_multicast() || is_broadcast) {
    fail(error(cause::bad_argument, fmt::format("{} cannot be a source.", source.text()),
               "Give the sender's own address, or no source."));
  }
  if (source.family() != group.family()) {
    fail(
        error(cause::bad_argument,
              fmt::format("The source {} and the group {} are not of one kind.", source.text(), group.text()),
              "Give two IPv4 addresses, or two IPv6 ones."));
  }
}

}  // namespace cm
