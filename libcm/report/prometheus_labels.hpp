// Names from users and peers as the labels of a series.
#pragma once

#include "core/text.hpp"

namespace cm {

using PrometheusLabels = std::initializer_list<std::pair<std::string_view, std::string_view>>;

/// Without the braces. To Prometheus an empty label is no label.
std::string label_text(const auto& labels) {
  std::string text;
  for (const auto& [name, value] : labels) {
    if (value.empty()) continue;
    text.append(text.empty() ? "" : ",").append(name).append("=\"");
    for (const char letter : printable(value)) {
      if (letter == '\\' || letter == '"') text += '\\';
      text += letter;
    }
    text += '"';
  }
  return text;
}

}  // namespace cm
