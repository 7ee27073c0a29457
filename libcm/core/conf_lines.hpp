// The lines of a partitions.conf: each made clean, and beside it what opensm's own reader would see.
#pragma once

#include <optional>
#include <set>

#include "core/failure.hpp"

namespace cm {

/// opensm cuts a longer line in two, wherever that falls.
inline constexpr std::size_t longest_conf_line = 4094;

class ConfLines {
 public:
  /// `text` must outlive this.
  ConfLines(std::string_view text, std::string path);

  /// Moves to the next line; false at the end.
  bool advance();
  std::uint32_t number() const { return number_; }
  /// The line without its comment. All its blanks are spaces.
  std::string_view code() const { return code_; }

  /// After a few constructs opensm reads on past the end of `code`. It then finds the line's comment, or what
  /// a longer line left in its buffer. This is that text; nothing if no line has been so long.
  std::optional<std::string_view> overrun() const;

  /// Throws `bad_argument` for the current line, or for `line`.
  [[noreturn]] void refuse(std::string_view reason, std::string fix, std::uint32_t line = 0) const;
  /// Only the first warning with each `fix` is kept, so that a habit is named once.
  void warn(std::string_view reason, const std::string& fix);
  Findings take_warnings() { return std::move(warnings_); }

 private:
  std::string without_odd_blanks(std::string_view line);
  void fill_buffer(std::string_view comment, bool has_newline);

  std::string_view rest_;
  std::string path_;
  std::uint32_t number_ = 0;
  std::string code_;
  std::string buffer_;  ///< As opensm leaves it: each line over the last, with NULs for delimiters.
  std::size_t overrun_start_ = 0;
  Findings warnings_;
  std::set<std::string> fixes_given_;
};

}  // namespace cm
