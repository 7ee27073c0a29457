// Endpoints sorted by one of their settings, to find those that differ from most.
#pragma once

#include <algorithm>

#include "diagnosis/survey.hpp"

namespace cm {

using Members = std::vector<std::uint32_t>;
using ByValue = std::map<std::uint32_t, Members>;

/// For each set of endpoints that talk to each other, those that have a value, by that value.
std::map<std::uint32_t, ByValue> sort_by(const Survey& survey, auto value_of) {
  std::map<std::uint32_t, ByValue> networks;
  for (std::uint32_t index = 0; index < survey.endpoints.size(); ++index) {
    const SurveyedEndpoint& surveyed = survey.endpoints[index];
    if (const std::optional<std::uint32_t> value = value_of(surveyed.endpoint)) {
      networks[survey.rails_are_apart ? surveyed.rail : surveyed.transport][*value].push_back(index);
    }
  }
  return networks;
}

/// Of equally common values, the largest.
inline ByValue::const_iterator most_common(const ByValue& values) {
  return std::max_element(values.begin(), values.end(), [](const auto& one, const auto& other) {
    return std::pair(one.second.size(), one.first) < std::pair(other.second.size(), other.first);
  });
}

}  // namespace cm
