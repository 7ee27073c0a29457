#include "run/explain.hpp"

namespace cm {

Findings explain_setup_failure(const Finding& failure, const HostQuestion& question) {
  if (!host_may_explain(failure)) return {failure};
  // The failed attempt has already made the kernel look for the peer.
  HostQuestion quiet = question;
  quiet.neighbour_wait = Duration::zero();
  return explain_with(failure, examine_host(quiet).findings);
}

}  // namespace cm
