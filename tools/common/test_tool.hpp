// What mckey, udaddy and rc_pingpong share: from the arguments to the exit status.
#pragma once

#include "common/command_line.hpp"
#include "common/console.hpp"
#include "run/test.hpp"

namespace tools {

class TestTool {
 public:
  virtual ~TestTool() = default;
  int main(int argc, char** argv);

 protected:
  /// The name and options, whose readers fill this object. `--interval` and `--json` are added.
  virtual Command describe() = 0;
  /// Checks what several options decide together. Throws `UsageError`.
  virtual void finish_options() = 0;
  /// May throw `cm::Failure`, as for a name that does not resolve.
  virtual cm::RunResult run(cm::EventLoop& loop) = 0;
  /// Prints the end of the run and returns the exit status. This one is mckey's and udaddy's.
  virtual int conclude(cm::RunResult& result);

  Console& console() { return *console_; }
  /// A line that starts with the tool's name.
  void say(const std::string& text);
  /// With progress lines, and the stock lines of the datagram tools' stages.
  cm::TestObserver observer();
  /// The provider, device, port, GID, pkey and MTU. Only the first call prints.
  void describe_path(const cm::PathFacts& facts);

  cm::TestOptions options_;

 private:
  void print_stage(cm::Stage stage);
  void print_flows(const cm::RunResult& result);
  void print_stock_errors(const cm::Finding& finding);

  std::optional<Console> console_;
  std::optional<cm::Duration> interval_;
  bool path_described_ = false;
  bool moved_data_ = false;
};

}  // namespace tools
