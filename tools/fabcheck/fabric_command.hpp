// What the commands that run on a list of hosts share: the options by which they meet, and the report.
#pragma once

#include "fabcheck/subcommand.hpp"
#include "mesh/options.hpp"
#include "node/event_loop.hpp"

namespace tools {

class FabricCommand : public Subcommand {
 public:
  int run(Console& console) final;
  int caught_signal() const final { return signal_; }

 protected:
  /// `command`, with the shared options around its own.
  Command with_fabric_options(Command command);
  cm::MeshOptions& options() { return options_; }
  bool only_checks_options() const { return lists_hosts_; }
  /// From the options, and so from the file again if they name one.
  std::vector<cm::Host> read_hosts();
  bool has_host_file() const { return hosts_.starts_with('@'); }

 private:
  /// Settles the command's own options, once the hosts are known.
  virtual void finish_options() = 0;
  /// Runs the check and reports it. Returns the exit status.
  virtual int conduct(cm::EventLoop& loop, Console& console);

  cm::MeshOptions options_;
  std::string hosts_;
  std::string hosts_text_;
  std::string rails_;
  bool lists_hosts_ = false;
  int signal_ = 0;
};

}  // namespace tools
