#include "diagnosis/leaves.hpp"

#include <algorithm>

#include "diagnosis/settings.hpp"

namespace cm {

std::vector<std::uint32_t> leaves_of(const Survey& survey) {
  std::vector<std::size_t> subnet_of(survey.endpoints.size());
  const std::vector<IndexSet> subnets = subnets_of(survey);
  for (std::size_t at = 0; at < subnets.size(); ++at)
    subnets[at].for_each([&](std::uint32_t index) { subnet_of[index] = at; });
  // One host without lldpd must not become a leaf of its own.
  const bool knows_switches = std::ranges::all_of(survey.endpoints, [](const SurveyedEndpoint& surveyed) {
    return !surveyed.present || !surveyed.endpoint.far_end.name.empty();
  });

  std::map<std::tuple<std::uint32_t, std::string, std::size_t>, std::uint32_t> numbers;
  std::vector<std::uint32_t> leaves;
  for (const SurveyedEndpoint& surveyed : survey.endpoints) {
    const Endpoint& endpoint = surveyed.endpoint;
    std::string name = knows_switches ? endpoint.far_end.name : "";
    for (const char* key : {"leaf", "switch", "tor", "rack"}) {
      if (name.empty() && endpoint.labels.contains(key)) name = endpoint.labels.at(key);
    }
    const std::size_t subnet = knows_switches ? 0 : subnet_of[leaves.size()];
    leaves.push_back(numbers.try_emplace({surveyed.rail, name, subnet}, numbers.size()).first->second);
  }
  return leaves;
}

}  // namespace cm
