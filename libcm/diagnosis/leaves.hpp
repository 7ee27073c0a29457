// Which ports share a switch, as far as that is known without a trace. Only like paths may be compared.
#pragma once

#include "diagnosis/survey.hpp"

namespace cm {

/// For each endpoint, a number that those of its rail and leaf share. A leaf shows in the switch at the
/// cable's far end, in a label such as leaf=, or in the subnet. Where none does, the rail counts as one leaf.
std::vector<std::uint32_t> leaves_of(const Survey& survey);

}  // namespace cm
