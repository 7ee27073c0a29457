#include "fabcheck/doctor_command.hpp"

#include <fmt/format.h>

#include "core/expected_mtu.hpp"
#include "core/host_list.hpp"
#include "device/interfaces.hpp"
#include "fabcheck/local_check.hpp"
#include "provider/providers.hpp"
#include "report/doctor.hpp"
#include "run/doctor.hpp"

namespace tools {
namespace {

class DoctorCommand : public Subcommand {
 public:
  Command describe() override {
    Command command{
        "doctor",
        "Checks that this host is ready for RDMA traffic, and names the first thing that is not.",
        "  fabcheck doctor\n"
        "  fabcheck doctor node02 --expect-mtu 4096\n"
        "  fabcheck doctor 239.1.1.1 -b 198.18.0.1\n",
        {{"peer", "PEER", "A host or a multicast group to check the way to", text(peer_)},
         {"-b,--bind", "ADDRESS", "The local address to check", text(source_)},
         {"-d,--device", "DEVICE[:PORT]", "The port to check",
          device_and_port(question_.device, question_.port)},
         {"-P,--provider", "NAME", "Check what cma (the default), scm or ip needs", provider(provider_)},
         {"--expect-mtu", "BYTES", "Fail if the port's MTU is smaller (RDMA's is at most 4096)",
          number(question_.expected_mtu, 1, 65535), /*required=*/false, /*keeps_prefixes=*/true},
         {"--expect-rails", "N", "Fail if fewer ports than this are ready for traffic",
          number(question_.expected_rails, 1, cm::most_rails)}}};
    command.add(pkey_options(question_.pkey));
    return command;
  }

  int run(Console& console) override {
    question_.needs_rdma = cm::abilities_of(provider_).rdma;
    question_.needs_cm = cm::abilities_of(provider_).connection_manager;
    refuse_conflicts();
    if (!source_.empty()) question_.source = cm::resolve_name(source_).front();
    if (!peer_.empty()) question_.peer = cm::resolve_peer(peer_, question_.source);
    question_.reads_history = true;
    const cm::HostCheck check = cm::examine_host(question_);
    cm::RunResult result = local_result(check.findings);
    result.provider = provider_;
    console.line(fmt::format("host {}, provider {}", cm::host_name(), provider_));
    console.lines(links_text(check));
    print_outcome(console, result);
    if (console.wants_json()) console.document(doctor_json(check, result));
    return exit_status_of(result);
  }

 private:
  void refuse_conflicts() const {
    if (question_.needs_rdma) cm::check_expected_rdma_mtu(question_.expected_mtu);
    if (!question_.needs_rdma && question_.expected_rails)
      throw UsageError("--expect-rails counts RDMA ports, and the ip provider has none.");
    if (!question_.needs_rdma && source_.empty() && peer_.empty()) {
      cm::fail(cm::error(cm::cause::bad_argument, "Under the ip provider there is no device to check.",
                         "Name an interface's address with -b, or a peer."));
    }
    if (!question_.needs_rdma && !(question_.device.empty() && question_.pkey.is_default())) {
      cm::fail(cm::error(cm::cause::bad_argument, "The ip provider has no device and no pkey.",
                         "Choose an interface with -b, or use another provider."));
    }
  }

  cm::HostQuestion question_;
  std::string provider_ = "cma";
  std::string source_;
  std::string peer_;
};

}  // namespace

std::unique_ptr<Subcommand> doctor_command() {
  return std::make_unique<DoctorCommand>();
}

}  // namespace tools
