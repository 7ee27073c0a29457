// The value of --hosts.
#include "hosts.hpp"

void cm::fuzz::check(std::string_view input) {
  const auto hosts = unless_refused([&] { return parse_host_list(input); });
  if (!hosts) return;
  require_sound(*hosts);
  if (input.find_first_of("!&^") != std::string_view::npos) return;  // These act on all that comes before.
  try {
    const std::string twice = std::string(input) + ' ' + std::string(input);
    require(parse_host_list(twice) == hosts, "repeating the list changes nothing");
  } catch (const Failure& failure) {
    require(failure.finding().message.ends_with("too often."), "only the limit on repeats refuses a repeat");
  }
}
