#include "run/explain.hpp"

namespace cm {

Findings explain_setup_failure(const Finding& failure, const HostQuestion& question) {
  if (!host_may_explain(failure)) return {failure};
  // The failed attempt has already made the kernel look for the peer.
  HostQuestion quiet = question;
  quiet.neighbour_wait = Duration::zero();
  Findings findings = examine_host(quiet).findings;
  // Without the connection manager the peer is reached over TCP, for which any interface will do.
  if (!question.needs_cm) {
    std::erase_if(findings, [](const Finding& found) { return found.cause == cause::no_rdma_on_interface; });
  }
  return explain_with(failure, findings);
}

}  // namespace cm
