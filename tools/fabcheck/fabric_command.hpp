// What the commands that run on a list of hosts share: the options by which they meet, and the report.
#pragma once

#include "fabcheck/subcommand.hpp"
#include "mesh/options.hpp"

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

 private:
  /// Settles the command's own options, once the hosts are known.
  virtual void finish_options() = 0;
  void read_hosts();

  cm::MeshOptions options_;
  std::string hosts_;
  std::string hosts_text_;
  std::string rails_;
  bool lists_hosts_ = false;
  int signal_ = 0;
};

}  // namespace tools
