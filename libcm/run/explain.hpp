// Why set-up failed, where the failed call does not say.
#pragma once

#include "run/doctor.hpp"
#include "run/subnet.hpp"

namespace cm {

/// What to report for `failure`, the error first. Where the host check shows its real cause, that takes its
/// place and keeps the failed call as evidence; a failure that is already precise comes back as it is.
/// Does not wait for a peer, and never throws.
Findings explain_setup_failure(const Finding& failure, const HostQuestion& question);

}  // namespace cm
