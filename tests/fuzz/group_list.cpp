// A group list.
#include "core/group_list.hpp"

#include "fuzz.hpp"

void cm::fuzz::check(std::string_view input) {
  const auto read = [](std::string_view text) {
    return unless_refused([&] { return parse_group_list(text, "groups"); });
  };
  const auto groups = read(input);
  // Writing out a wide range again would take most of the fuzzer's time.
  if (groups && groups->size() > 256)
    return require(groups->size() <= most_listed_groups, "a list is bounded");
  std::string saved_on_windows = "\xef\xbb\xbf# groups\r\n";
  for (const char letter : input) {
    if (letter == '\n') saved_on_windows += '\r';
    saved_on_windows += letter;
  }
  require(read(saved_on_windows) == groups, "a byte order mark, a comment and CRLF change nothing");
  if (!groups) return;
  std::string clean;
  for (const ListedGroup& entry : *groups) {
    require(entry.group.is_multicast() && entry.port != 0, "each is a group, with a port that can be bound");
    require(!entry.source || !entry.source->is_multicast(), "a source is no group");
    clean += entry.text() + '\n';
  }
  require(read(clean) == groups, "what it read can be written and read again");
}
