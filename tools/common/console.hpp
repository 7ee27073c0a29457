// A tool's output: each line as it happens, and a failure if it could not be written. After SIGINT or
// SIGTERM, a reader that takes nothing for a second is given up.
#pragma once

#include <string>
#include <string_view>

namespace tools {

class Console {
 public:
  /// With `json`, stdout is kept for the document and text for people goes to stderr.
  Console(std::string tool, bool json);

  const std::string& tool() const { return tool_; }
  bool wants_json() const { return json_; }

  /// One line for people. Control characters in it are escaped.
  void line(std::string_view text);
  /// The same, always on stderr.
  void error_line(std::string_view text);
  /// Whole lines from a report, which has escaped what it quotes.
  void lines(std::string_view text);
  /// The same, always on stderr.
  void error_lines(std::string_view text);
  /// The result itself, on stdout as it is.
  void document(std::string_view text);
  bool wrote_document() const { return wrote_document_; }
  /// A line that the next output replaces. Shown only when stderr is a terminal.
  void progress(std::string_view text);
  bool shows_progress() const { return terminal_; }

  bool has_lost_output() const { return write_error_ != 0; }
  /// False, after saying why on stderr, if some output was lost to a closed pipe or a full disk.
  bool finish();

 private:
  void write(int descriptor, std::string_view text);
  bool await_room(int descriptor);
  void clear_progress();

  std::string tool_;
  bool json_;
  bool terminal_;
  bool progress_shown_ = false;
  bool wrote_document_ = false;
  bool reader_stalled_ = false;
  int write_error_ = 0;
};

}  // namespace tools
