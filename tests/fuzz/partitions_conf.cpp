// opensm's partitions.conf, its comparison with a fabric, and the lines that are advised.
#include "../support/planned_census.hpp"
#include "diagnosis/partition_plan.hpp"
#include "fuzz.hpp"

namespace cm::fuzz {
namespace {

std::optional<PartitionPlan> plan_in(std::string_view text) {
  return unless_refused([&] { return parse_partitions_conf(text, "plan"); });
}

void require_readable_advice(const Findings& findings) {
  for (const Finding& finding : findings) {
    require(!finding.message.empty() && !finding.fix.empty(), "a difference has a message and a fix");
    for (const Evidence& fact : finding.evidence) {
      if (!fact.name.starts_with("line")) continue;
      const auto pasted = plan_in(std::get<std::string>(fact.value));
      require(pasted && pasted->warnings.empty(), "an advised line is a clean partitions.conf");
    }
  }
}

}  // namespace

void check(std::string_view input) {
  const auto plan = plan_in(input);
  if (input.find('\r') == std::string_view::npos && !input.starts_with("\xef\xbb\xbf")) {
    std::string saved_on_windows = "\xef\xbb\xbf";
    for (const char letter : input) {
      if (letter == '\n') saved_on_windows += '\r';
      saved_on_windows += letter;
    }
    const auto same = plan_in(saved_on_windows);
    require(same.has_value() == plan.has_value(), "a byte order mark and CRLF do not decide a refusal");
    if (same) {
      require(first_error(compare_with_plan(*same, census_under(*plan, 3))) == nullptr,
              "a fabric agrees with the file that made it, however that is saved");
    }
  }
  if (!plan) return;
  static const PartitionCensus other = census_under(
      *plan_in("Default, ipoib : ALL=full; P=1, ipoib, sl=1, indx0 : 1=full, 2; Q=2 : 3=both;"), 3);
  require_readable_advice(compare_with_plan(*plan, other));
}

}  // namespace cm::fuzz
