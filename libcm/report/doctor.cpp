#include "report/doctor.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>

#include "core/text.hpp"
#include "report/json.hpp"

namespace cm {
namespace {

std::string_view name_of(ItemStatus status) {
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
  for (const ItemCheck& item : check.items) {
    text += item.detail.empty() ? fmt::format("{:<13}{}\n", name_of(item.item), name_of(item.status))
                                : fmt::format("{:<13}{:<9}{}\n", name_of(item.item), name_of(item.status),
                                              printable(item.detail));
  }
  return text;
}

std::string doctor_json(const HostCheck& check, const RunResult& run) {
  Json document = json_of(run);
  Json& checks = document["checks"] = Json::array();
  for (const ItemCheck& item : check.items) {
    Json& added = checks.emplace_back(
        Json{{"name", identifier(name_of(item.item))}, {"status", identifier(name_of(item.status))}});
    if (!item.detail.empty()) added["detail"] = item.detail;
  }
  return to_json_text(document);
}

}  // namespace cm
