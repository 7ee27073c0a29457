#include "run/doctor.hpp"

#include "core/exhaustion.hpp"
#include "run/subnet.hpp"

namespace cm {
namespace {

// What the subnet manager knows replaces the symptom that raised the doubt.
void settle_doubt(const SubnetDoubt& doubt, HostCheck& check) {
  const Findings answers =
      explain_refusal({.device = doubt.device, .port = doubt.port, .pkey = doubt.pkey, .peer = doubt.peer});
  if (first_error(answers) != nullptr) {
    std::erase_if(check.findings, [](const Finding& finding) {
      return finding.cause == cause::port_down || finding.cause == cause::peer_unreachable;
    });
  }
  for (const Finding& answer : answers) {
    check.report(HostItem::Partition,
                 answer.cause == cause::subnet_query_failed
                     ? "the subnet manager could not be asked"
                     : "a fault in the subnet, for " + doubt.pkey.text(),
                 answer);
  }
}

}  // namespace

HostCheck examine_host(const HostQuestion& question) {
  HostCheck check;
  try {
    require_spare_descriptors();
    HostEvidence evidence = gather_host(question);
    gather_path(evidence, question, chosen_source(question, evidence));
    check = diagnose_host(question, evidence);
  } catch (const Failure& failure) {
    check.findings.push_back(failure.finding());
  }
  if (check.doubt) settle_doubt(*check.doubt, check);
  return check;
}

}  // namespace cm
