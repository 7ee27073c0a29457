#include <cmath>
#include <functional>

#include "report/json_fields.hpp"
#include "report/saved_run.hpp"
#include "report/text.hpp"

namespace cm {
namespace {

class Writer {
 public:
  Writer(Json& object, bool has_flows) : fields_(object.get_ref<Json::object_t&>()), has_flows_(has_flows) {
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
  void always(const char* name, const auto& value) {
    fields_.emplace_back(name,
                         has_flows_ || std::string_view(name) != "flows" ? write(value) : Json::array());
  }

  static Json write(const std::integral auto& value) { return value; }
  // Digits past the sixth decimal are noise.
  static Json write(double value) { return std::abs(value) < 1e9 ? std::round(value * 1e6) / 1e6 : value; }
  static Json write(const std::string& value) { return value; }
  static Json write(Pkey value) { return value.text(); }
  static Json write(const Evidence::Value& fact) {
    return std::visit([](const auto& value) { return write(value); }, fact);
  }
  template <class Value>
  static Json write(const std::map<std::string, Value>& named) {
    Json object = Json::object();
    for (const auto& [name, value] : named) object[name] = value;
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
      return write_fields(record, /*has_flows=*/true);
    }
  }
  template <class Record>
  static Json write_fields(const Record& record, bool has_flows) {
    Json object = Json::object();
    Writer writer(object, has_flows);
    if constexpr (std::same_as<Record, RunResult>) writer("schema", json_schema);
    each_field(record, writer);
    return object;
  }

 private:
  Json::object_t& fields_;
  bool has_flows_;
};

bool is_list_of_objects(const Json& value) {
  return value.is_array() && !value.empty() && value.front().is_object();
}

// A line for each field, and for each object of a list. A tree takes ten times the room of its text, so flows
// go straight from their records to their lines.
class Layout {
 public:
  // For some fields, what writes the value in place of the tree's.
  using Overrides = std::map<std::string, std::function<void()>, std::less<>>;

  void add(const Json& value, const Overrides& overrides = {}) {
    if (is_list_of_objects(value)) return add_list(value);
    const bool is_unfolded = value.is_object() && !value.empty() &&
                             (indent_.empty() || !overrides.empty() ||
                              std::any_of(value.begin(), value.end(), is_list_of_objects));
    if (!is_unfolded) {
      text_ += to_json_line(value);
      return;
    }
    add_parts('{', '}', value.get_ref<const Json::object_t&>(), [&](const auto& field) {
      text_ += to_json_line(field.first) + ": ";
      const auto found = overrides.find(field.first);
      found == overrides.end() ? add(field.second) : found->second();
    });
  }

  void add_document(Json tree, const auto& flows, const Changes* changes) {
    Overrides overrides{{"flows", [&] { add_list(flows); }}};
    if (changes != nullptr) {
      tree["changes"] = nullptr;
      overrides["changes"] = [&] {
        add(Writer::write_fields(*changes, /*has_flows=*/false),
            {{"flows", [&] { add_list(changes->flows); }}});
      };
    }
    add(tree, overrides);
  }

  std::string finish() { return std::move(text_ += '\n'); }

 private:
  static const std::string& line_of(const std::string& line) { return line; }
  static std::string line_of(const Json& value) { return to_json_line(value); }
  static std::string line_of(const auto& record) { return to_json_line(Writer::write(record)); }

  void add_list(const auto& items) {
    add_parts('[', ']', items, [&](const auto& item) { text_ += line_of(item); });
  }

  void add_parts(char opening, char closing, const auto& parts, const auto& add_part) {
    text_ += opening;
    indent_ += "  ";
    const char* separator = "\n";
    for (const auto& part : parts) {
      text_.append(std::exchange(separator, ",\n")).append(indent_);
      add_part(part);
    }
    indent_.resize(indent_.size() - 2);
    if (!parts.empty()) text_ += '\n' + indent_;
    text_ += closing;
  }

  std::string text_;
  std::string indent_;
};

std::string run_json(const RunResult& run, const Changes* changes) {
  Layout layout;
  layout.add_document(Writer::write_fields(run, /*has_flows=*/false), run.flows, changes);
  return layout.finish();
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

std::string to_json_text(const Json& document) {
  Layout layout;
  layout.add(document);
  return layout.finish();
}

std::string to_json_text(const RunResult& run) {
  return run_json(run, nullptr);
}

std::string to_json_text(const SavedRun& saved, const Changes* changes) {
  if (!saved.original) return run_json(saved.run, changes);
  Layout layout;
  layout.add_document(saved.original->tree, saved.original->flows, changes);
  return layout.finish();
}

std::string to_json_line(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace cm
