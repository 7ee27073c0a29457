#include "report/doctor.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>

#include "core/text.hpp"
#include "report/json.hpp"

namespace cm {
namespace {

std::string_view name_of(LinkStatus status) {
  constexpr std::string_view names[] = {"not checked", "ok", "warning", "FAILED"};
  return names[static_cast<int>(status)];
}

std::string identifier(std::string_view name) {
  std::string text = lower_case(std::string(name));
  std::replace(text.begin(), text.end(), ' ', '_');
  return text;
}

}  // namespace

std::string links_text(const HostCheck& check) {
  std::string text;
  for (const LinkCheck& link : check.links) {
    text += link.detail.empty() ? fmt::format("{:<13}{}\n", name_of(link.link), name_of(link.status))
                                : fmt::format("{:<13}{:<9}{}\n", name_of(link.link), name_of(link.status),
                                              printable(link.detail));
  }
  return text;
}

std::string doctor_json(const HostCheck& check, const RunResult& run) {
  Json document = json_of(run);
  Json& checks = document["checks"] = Json::array();
  for (const LinkCheck& link : check.links) {
    Json& added = checks.emplace_back(
        Json{{"name", identifier(name_of(link.link))}, {"status", identifier(name_of(link.status))}});
    if (!link.detail.empty()) added["detail"] = link.detail;
  }
  return to_json_text(document);
}

}  // namespace cm
