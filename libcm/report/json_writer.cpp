#include <cmath>
#include <nlohmann/json.hpp>

#include "report/json.hpp"
#include "report/json_fields.hpp"
#include "report/text.hpp"

namespace cm {
namespace {

class Writer {
 public:
  explicit Writer(Json& object) : fields_(object.get_ref<Json::object_t&>()) {
    fields_.reserve(16);  // Growing copies the values, whole lists of flows included.
  }

  template <class Value>
  void operator()(const char* name, const std::optional<Value>& value) {
    if (value) always(name, *value);
  }
  void operator()(const char* name, const auto& value) {
    if constexpr (requires { value.empty(); }) {
      if (value.empty()) return;
    }
    always(name, value);
  }
  void required(const char* name, const auto& value) { always(name, value); }
  void always(const char* name, const auto& value) { fields_.emplace_back(name, write(value)); }

  static Json write(const std::integral auto& value) { return value; }
  // Digits past the sixth decimal are noise.
  static Json write(double value) { return std::abs(value) < 1e9 ? std::round(value * 1e6) / 1e6 : value; }
  static Json write(const std::string& value) { return value; }
  static Json write(Pkey value) { return value.text(); }
  static Json write(const Evidence::Value& fact) {
    return std::visit([](const auto& value) { return write(value); }, fact);
  }
  static Json write(const std::map<std::string, std::string>& labels) {
    Json object = Json::object();
    for (const auto& [name, value] : labels) object[name] = value;
    return object;
  }
  static Json write(const std::vector<Evidence>& evidence) {
    Json object = Json::object();
    for (const Evidence& fact : evidence) {
      object[fact.name] = write(fact.value);
    }
    return object;
  }
  template <class Item>
  static Json write(const std::vector<Item>& items) {
    Json list = Json::array();
    for (const Item& item : items) list.push_back(write(item));
    return list;
  }
  template <class Record>
  static Json write(const Record& record) {
    if constexpr (std::is_enum_v<Record>) {
      return name_of(record);
    } else {
      Json object = Json::object();
      Writer writer(object);
      if constexpr (std::same_as<Record, RunResult>) writer("schema", json_schema);
      each_field(record, writer);
      return object;
    }
  }

 private:
  Json::object_t& fields_;
};

bool is_list_of_objects(const Json& value) {
  return value.is_array() && !value.empty() && value.front().is_object();
}

void lay_out(const Json& value, const std::string& indent, std::string& text) {
  const bool has_lists = value.is_object() && std::any_of(value.begin(), value.end(), is_list_of_objects);
  const bool is_top = indent.empty() && value.is_object() && !value.empty();
  if (!is_top && !has_lists && !is_list_of_objects(value)) {
    text += to_json_line(value);
    return;
  }
  const std::string inner = indent + "  ";
  text += value.is_object() ? '{' : '[';
  for (auto part = value.begin(); part != value.end(); ++part) {
    text += part == value.begin() ? "\n" : ",\n";
    text += inner;
    if (value.is_object()) {
      text += to_json_line(part.key()) + ": ";
      lay_out(*part, inner, text);
    } else {
      text += to_json_line(*part);
    }
  }
  text += '\n' + indent + (value.is_object() ? '}' : ']');
}

}  // namespace

Json json_of(const RunResult& run) {
  return Writer::write(run);
}

Json json_of(const Finding& finding) {
  return Writer::write(finding);
}

Json json_of(const Endpoint& endpoint) {
  return Writer::write(endpoint);
}

Json json_of(const Flow& flow) {
  return Writer::write(flow);
}

Json json_of(const Changes& changes) {
  return Writer::write(changes);
}

std::string to_json_text(const Json& document) {
  std::string text;
  lay_out(document, "", text);
  text += '\n';
  return text;
}

std::string to_json_text(const RunResult& run) {
  return to_json_text(json_of(run));
}

std::string to_json_line(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace cm
