// A host file.
#include "hosts.hpp"

void cm::fuzz::check(std::string_view input) {
  const auto hosts = unless_refused([&] { return parse_host_file(input, "hosts"); });
  if (hosts) require_sound(*hosts);

  std::string saved_on_windows = "\xef\xbb\xbf# hosts\r\n";
  for (const char letter : input) {
    if (letter == '\n') saved_on_windows += '\r';
    saved_on_windows += letter;
  }
  require(unless_refused([&] { return parse_host_file(saved_on_windows, "hosts"); }) == hosts,
          "a byte order mark, a comment and CRLF change nothing");
}
