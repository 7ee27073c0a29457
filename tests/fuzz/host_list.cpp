// The value of --hosts.
#include "hosts.hpp"

void cm::fuzz::check(std::string_view input) {
  const auto hosts = unless_refused([&] { return parse_host_list(input); });
  if (!hosts) return;
  require_sound(*hosts);
  // Larger lists may meet the limit on repeated ranges.
  if (input.find('[') != std::string_view::npos && input.size() * hosts->size() > most_hosts) return;
  const std::string twice = std::string(input) + ' ' + std::string(input);
  require(parse_host_list(twice) == hosts, "repeating the list changes nothing");
}
