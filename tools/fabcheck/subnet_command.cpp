#include "fabcheck/subnet_command.hpp"

#include <fmt/format.h>

#include "core/expected_mtu.hpp"
#include "core/text.hpp"
#include "fabcheck/local_check.hpp"
#include "report/subnet.hpp"

namespace tools {
namespace {

constexpr std::uint16_t last_unicast_lid = 0xbfff;

cm::Address read_group(const std::string& text) {
  const std::optional<cm::Address> group = cm::Address::parse(text);
  if (!group || !group->is_multicast()) {
    throw UsageError(fmt::format("\"{}\" is not a multicast address or an MGID.", text));
  }
  return *group;
}

// A number that fits 16 bits is a LID, unless it is written with all of a GUID's digits.
cm::SubnetPeer read_peer(const std::string& text) {
  if (const auto gid = cm::Gid::parse(text); gid && !gid->is_multicast() && !gid->is_zero())
    return {.gid = *gid};
  const std::uint64_t value = cm::parse_unsigned(text).value_or(0);
  if (value > 0xffff || (value != 0 && text.starts_with("0x") && text.size() == 18))
    return cm::SubnetPeer::from_guid(value);
  if (value == 0 || value > last_unicast_lid) {
    throw UsageError(
        fmt::format("\"{}\" is not a LID from 1 to {}, a port GUID or a GID.", text, last_unicast_lid));
  }
  return {.lid = static_cast<std::uint16_t>(value)};
}

class SubnetCommand : public Subcommand {
 public:
  Command describe() override {
    return {"subnet",
            "Asks an InfiniBand subnet manager about this port, a partition, a group and a peer.",
            "  fabcheck subnet\n"
            "  fabcheck subnet --partition 0x8001 --expect-mtu 4096\n"
            "  fabcheck subnet --partition 0x8001 --peer 0x0002c90300001234\n",
            {{"-d,--device", "DEVICE[:PORT]", "The port to ask from (default: the first active one)",
              device_and_port(question_.device, question_.port)},
             {"--partition", "PKEY", "Check membership and, without --group, its broadcast group",
              partition_value(question_.partition)},
             {"--group", "ADDRESS|MGID", "Check that this port can join the group",
              [this](const std::string& text) { question_.group = read_group(text); }},
             {"--peer", "LID|GUID", "Check the path to this port",
              [this](const std::string& text) { question_.peer = read_peer(text); }},
             {"--expect-mtu", "BYTES", "Fail if the port, the group or the path carries less",
              number(question_.expected_mtu, 1, 65535)},
             {"--timeout", "SECONDS", "Longest wait for each reply (default 5)",
              seconds(question_.timeout, 0.001)}}};
  }

  int run(Console& console) override {
    cm::check_expected_rdma_mtu(question_.expected_mtu);
    const cm::SubnetCheck check = cm::examine_subnet(question_);
    cm::RunResult result = local_result(check.findings);
    // With no port or no answer, nothing is known to be wrong with the subnet.
    if (result.verdict == cm::Verdict::Fail &&
        (!check.evidence || cm::first_error(result.findings)->cause == cm::cause::subnet_query_failed)) {
      result.verdict = cm::Verdict::Error;
    }
    if (check.evidence) console.lines(subnet_text(*check.evidence));
    print_outcome(console, result);
    if (console.wants_json()) console.document(subnet_json(check, result));
    return exit_status_of(result);
  }

 private:
  cm::SubnetQuestion question_{.survey = true};
};

}  // namespace

std::unique_ptr<Subcommand> subnet_command() {
  return std::make_unique<SubnetCommand>();
}

}  // namespace tools
