// What holds for hosts from a list and from a file alike.
#pragma once

#include <set>

#include "core/host_list.hpp"
#include "core/text.hpp"
#include "fuzz.hpp"

namespace cm::fuzz {

inline void require_plain_word(const std::string& word) {
  require(!word.empty() && word.size() <= 255, "a word has 1 to 255 bytes");
  require(printable(word) == word, "a word cannot steer a terminal");
}

inline void require_sound(const std::vector<Host>& hosts) {
  require(!hosts.empty() && hosts.size() <= most_hosts, "the number of hosts is within its limits");
  std::set<std::string> names;
  for (const Host& host : hosts) {
    require_plain_word(host.name);
    require(!host.control.empty() || host.name.find_first_of(" @*!&^,;\"[]{}<>$/") == std::string::npos ||
                Address::parse(host.name),
            "a name that must resolve has no syntax left in it");
    require(names.insert(lower_case(host.name)).second, "each host comes once");
    require(host.rails.size() <= most_rails && host.labels.size() <= most_labels,
            "a host's lists are bounded");
    if (!host.control.empty()) require_plain_word(host.control);
    for (const auto& [key, value] : host.labels) {
      require_plain_word(key);
      require_plain_word(value);
    }
    for (const Rail& rail : host.rails) {
      require(parse_rails(rail.text()) == std::vector{rail}, "a rail survives a round trip");
    }
  }
}

}  // namespace cm::fuzz
