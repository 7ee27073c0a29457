// The HTML report's tables of ports: what each is, and what it did under load.
#pragma once

#include "core/result.hpp"

namespace cm {

// Each is empty if the run has nothing for it.
std::string endpoints_section(const std::vector<Endpoint>& endpoints);
std::string incast_section(const std::vector<Incast>& incasts);

}  // namespace cm
