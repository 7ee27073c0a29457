// What each of fabcheck's commands provides.
#pragma once

#include <memory>

#include "common/command_line.hpp"
#include "common/console.hpp"
#include "core/result.hpp"

namespace tools {

namespace exit_status {
inline constexpr int pass = 0;
inline constexpr int fault = 1;
inline constexpr int usage = 2;
inline constexpr int could_not_run = 3;

constexpr int of(cm::Verdict verdict) {
  return verdict == cm::Verdict::Pass ? pass : verdict == cm::Verdict::Fail ? fault : could_not_run;
}
}  // namespace exit_status

class Subcommand {
 public:
  virtual ~Subcommand() = default;
  /// Its name and options, whose readers fill this object. `--json` is added to every command.
  virtual Command describe() = 0;
  /// Returns the exit status. A `cm::Failure` that it lets out is reported, in JSON too, and exits with
  /// `usage` if its cause is `bad_argument`, else `could_not_run`.
  virtual int run(Console& console) = 0;
  /// The signal that cut `run` short, which the program then dies of, or 0.
  virtual int caught_signal() const { return 0; }
};

}  // namespace tools
