// How every tool starts and ends.
#pragma once

#include <functional>

#include "common/console.hpp"
#include "core/result.hpp"

namespace tools {

/// Whether `--json` is among the arguments. It is looked for apart, since a usage error must honour it too.
bool mentions_json(const std::vector<std::string>& arguments);

/// A run that ended with `finding` before it began.
cm::RunResult failed_run(const std::string& tool, cm::Finding finding);

/// Says what is wrong with the command line: on stderr, and as JSON if that was asked for.
void report_usage_error(Console& console, const std::string& problem, const std::string& command);

/// While it exists, an exception that nothing can catch, as in a destructor that runs out of memory, does not
/// abort the program. `report` is given its finding, and returns the exit status.
class LastResort {
 public:
  explicit LastResort(std::function<int(const cm::Finding&)> report);
  ~LastResort();
  LastResort(const LastResort&) = delete;
  LastResort& operator=(const LastResort&) = delete;
};

/// Returns `status`, or `lost_output` if the report could not be written. After a signal, dies of it.
int leave(Console& console, int status, int lost_output, int signal);

}  // namespace tools
