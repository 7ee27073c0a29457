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
  /// What it throws becomes the run's finding, as for a name that does not resolve.
  virtual cm::RunResult run(cm::EventLoop& loop) = 0;
  /// Prints the end of the run and returns the exit status. This one is mckey's and udaddy's.
  virtual int conclude(cm::RunResult& result);
  virtual void print_flows(const cm::RunResult& result);

  Console& console() { return *console_; }
  /// A line that starts with the tool's name.
  void say(const std::string& text);
  /// With progress lines, and the stock lines of the datagram tools' stages.
  cm::TestObserver observer();
  /// The provider, device, port, GID, pkey and MTU. Only the first call prints.
  void describe_path(const cm::PathFacts& facts);

  bool was_given(const std::string& option) const { return given_.contains(option); }
  /// Warns of each of `options` that was given, unless an earlier call has. `reason` is a clause.
  void ignore(std::initializer_list<std::string> options, std::string_view reason);
  void warn_of_usage(cm::Finding warning);
  /// What mckey and udaddy have no use for in a run that only sets up, or under their provider.
  void ignore_unused_datagram_options();

  cm::TestOptions options_;

 private:
  int report(cm::RunResult result);
  void print_stage(cm::Stage stage);
  void print_each_flow(std::vector<cm::Flow> shown);
  void print_findings(const cm::Findings& findings);
  void print_stock_errors(const cm::Finding& finding);

  std::optional<Console> console_;
  std::set<std::string> given_;
  std::set<std::string> ignored_;
  cm::Findings usage_warnings_;
  std::optional<cm::Duration> interval_;
  bool is_running_ = false;
  bool path_described_ = false;
  bool moved_data_ = false;
};

}  // namespace tools
