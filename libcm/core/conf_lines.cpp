#include "core/conf_lines.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace cm {
namespace {

constexpr std::string_view conf_byte_order_mark = "\xef\xbb\xbf";

// What editors and web pages put for a space. opensm knows only the space and the tab.
constexpr std::string_view odd_blanks[] = {"\v",     "\f",     "\u00a0", "\u2009",
                                           "\u200b", "\u202f", "\u3000", conf_byte_order_mark};

}  // namespace

ConfLines::ConfLines(std::string_view text, std::string path) : rest_(text), path_(std::move(path)) {
  if (const std::size_t nul = text.find('\0'); nul != std::string_view::npos) {
    refuse("there is a NUL byte, so the file is UTF-16 or not text", "Save it as ASCII or UTF-8.",
           static_cast<std::uint32_t>(1 + std::count(text.begin(), text.begin() + nul, '\n')));
  }
}

bool ConfLines::advance() {
  if (rest_.empty()) return false;
  ++number_;
  const auto line_end =
      std::find_if(rest_.begin(), rest_.end(), [](char letter) { return letter == '\n' || letter == '\r'; });
  std::string_view line(rest_.begin(), line_end);
  rest_.remove_prefix(line.size());
  const std::string_view ending = rest_.substr(0, rest_.starts_with("\r\n") ? 2 : 1);
  rest_.remove_prefix(ending.size());

  if (number_ == 1 && line.starts_with(conf_byte_order_mark)) {
    line.remove_prefix(conf_byte_order_mark.size());
    warn(
        "the file starts with a byte order mark, which is skipped here. opensm takes it for part of a name, "
        "and rejects the file if no name follows",
        "Give opensm a copy without the mark: dos2unix removes it.");
  }
  if (line.size() > longest_conf_line) {
    if (line.find_first_not_of(" \t", longest_conf_line) != std::string_view::npos) {
      refuse(
          fmt::format("the line has {} bytes, and opensm cuts it after {}", line.size(), longest_conf_line),
          "Break it: a list of ports may go on over several lines.");
    }
    line = line.substr(0, longest_conf_line);
  }
  const std::size_t comment = std::min(line.find('#'), line.size());
  // A comment swallows the CR of a CRLF.
  if (ending == "\r" || (ending == "\r\n" && comment == line.size())) {
    warn(
        "the line ends in a carriage return, which is skipped here. opensm does not skip it: it rejects or "
        "misreads such a file",
        "Give opensm a copy with Unix line ends: dos2unix makes one.");
  }
  code_ = without_odd_blanks(line.substr(0, comment));
  fill_buffer(line.substr(comment), !ending.empty());
  return true;
}

std::string ConfLines::without_odd_blanks(std::string_view line) {
  std::string clean;
  while (!line.empty()) {
    const bool plain = line[0] >= ' ' && line[0] <= '~';
    const auto* odd = plain ? std::end(odd_blanks)
                            : std::find_if(std::begin(odd_blanks), std::end(odd_blanks),
                                           [&](std::string_view blank) { return line.starts_with(blank); });
    const bool is_odd = odd != std::end(odd_blanks);
    if (is_odd) {
      warn(
          "there is an unusual blank, such as a no-break space, which is read as a space here. opensm "
          "takes it for a letter",
          "Give opensm a copy with only spaces and tabs for blanks.");
    }
    clean += is_odd || line[0] == '\t' ? ' ' : line[0];
    line.remove_prefix(is_odd ? odd->size() : 1);
  }
  return clean;
}

void ConfLines::fill_buffer(std::string_view comment, bool has_newline) {
  std::string line = code_;
  const std::size_t mgid = line.find("mgid");  // The colons of an MGID are no delimiters.
  for (std::size_t at = 0; at < line.size(); ++at) {
    if (line[at] == ',' || line[at] == ';' || line[at] == '=' || (line[at] == ':' && at < mgid))
      line[at] = '\0';
  }
  if (!comment.empty()) line.append(1, '\0').append(comment.substr(1));
  if (has_newline) line += ' ';
  line += '\0';
  overrun_start_ = comment.empty() ? line.size() : code_.size() + 1;
  buffer_.replace(0, line.size(), line);
}

std::optional<std::string_view> ConfLines::overrun() const {
  if (overrun_start_ >= buffer_.size()) return std::nullopt;
  const std::string_view rest = std::string_view(buffer_).substr(overrun_start_);
  return rest.substr(0, rest.find('\0'));
}

void ConfLines::refuse(std::string_view reason, std::string fix, std::uint32_t line) const {
  if (line == 0) line = std::max(number_, 1U);
  fail(error(cause::bad_argument, fmt::format("{}, line {}: {}.", path_, line, reason), std::move(fix)));
}

void ConfLines::warn(std::string_view reason, const std::string& fix) {
  if (!fixes_given_.insert(fix).second) return;
  warnings_.push_back(
      warning(cause::bad_argument, fmt::format("{}, line {}: {}.", path_, number_, reason), fix));
}

}  // namespace cm
