#include "fabcheck/doctor_command.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "device/interfaces.hpp"
#include "fabcheck/local_check.hpp"
#include "report/doctor.hpp"
#include "run/doctor.hpp"

namespace tools {
namespace {

class DoctorCommand : public Subcommand {
 public:
  Command describe() override {
    return {"doctor",
            "Checks that this host is ready for RDMA traffic, and names the first thing that is not.",
            "  fabcheck doctor\n"
            "  fabcheck doctor node02 --expect-mtu 4096\n"
            "  fabcheck doctor 239.1.1.1 -b 198.18.0.1\n",
            {{"peer", "PEER", "A host or a multicast group to check the way to", text(peer_)},
             {"-b,--bind", "ADDRESS", "The local address to check", text(source_)},
             {"-d,--device", "DEVICE[:PORT]", "The port to check",
              device_and_port(question_.device, question_.port)},
             {"-P,--provider", "NAME", "Check what cma (the default), scm or ip needs",
              [this](const std::string& name) { choose_provider(name); }},
             {"-Y,--pkey,--pkey_index", "INDEX", "A slot of the pkey table that must be filled",
              [this](const std::string& index) { choose_pkey_index(index); }},
             {"--partition", "PKEY", "A partition that the port must be in",
              partition_value(question_.pkey.partition)},
             {"--expect-mtu", "BYTES", "Fail if the port's MTU is smaller",
              number(question_.expected_mtu, 1, 65535)}}};
  }

  int run(Console& console) override {
    refuse_conflicts();
    if (!source_.empty()) question_.source = cm::resolve_name(source_).front();
    if (!peer_.empty()) question_.peer = peer_address();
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
  void choose_provider(const std::string& name) {
    provider_ = name == "OpenIB-cma" ? "cma" : name;
    if (provider_ != "cma" && provider_ != "scm" && provider_ != "ip") {
      throw UsageError(fmt::format("\"{}\" is not a provider. They are cma, scm and ip.", name));
    }
    question_.needs_rdma = provider_ != "ip";
    question_.needs_cm = provider_ == "cma";
  }

  void choose_pkey_index(const std::string& text) {
    const std::uint64_t index = read_number(text, 0, 0xffff);
    if (index > cm::largest_pkey_index) {
      throw UsageError(fmt::format("An index is at most {}; for a pkey's value, use --partition {}.",
                                   cm::largest_pkey_index, text));
    }
    question_.pkey.index = static_cast<std::uint16_t>(index);
  }

  void refuse_conflicts() const {
    if (question_.pkey.index && question_.pkey.partition) {
      cm::fail(cm::error(cm::cause::bad_argument, "--pkey and --partition make the same choice.",
                         "Give one of them."));
    }
    if (!question_.needs_rdma && !(question_.device.empty() && question_.pkey.is_default())) {
      cm::fail(cm::error(cm::cause::bad_argument, "The ip provider has no device and no pkey.",
                         "Choose an interface with -b, or use another provider."));
    }
  }

  // Of a name's addresses, one that the source can reach.
  cm::Address peer_address() const {
    const std::vector<cm::Address> addresses = cm::resolve_name(peer_);
    const auto found = std::find_if(addresses.begin(), addresses.end(), [&](const cm::Address& address) {
      return question_.source && address.family() == question_.source->family();
    });
    return found != addresses.end() ? *found : addresses.front();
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
