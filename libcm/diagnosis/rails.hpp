// Whether every host has every rail, and which of their ports a run has not tested.
#pragma once

#include "diagnosis/survey.hpp"

namespace cm {

/// `rail_missing`, and a warning for the active ports that were left out without the user's word.
Findings compare_rails(const Survey& survey);

std::vector<Endpoint> ports_left_out(const Survey& survey);

}  // namespace cm
