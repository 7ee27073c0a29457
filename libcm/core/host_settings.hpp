// What a line of a host file says of its hosts after their names.
#pragma once

#include "core/host_list.hpp"

namespace cm::host_text {

/// A host with no name, and the one setting of `word`. The keys of launchers set nothing.
Host parse_setting(std::string_view word);

/// Adds what `more` says to `host`, and refuses a contradiction.
void merge(Host& host, const Host& more);

}  // namespace cm::host_text
