// A run's checks, a line each.
#pragma once

#include "core/result.hpp"

namespace cm {

// Each is empty for a run that has none.
std::string checklist_text(std::span<const CheckLine> lines);
std::string checklist_html(std::span<const CheckLine> lines);

}  // namespace cm
