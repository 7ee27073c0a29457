#include "mesh/control/messages.hpp"

#include <nlohmann/json.hpp>

#include "report/json.hpp"

namespace cm::control {
namespace {

template <class Value>
concept HasFields = requires(Value value) { value.fields(); };
template <class Value>
concept IsReported =
    std::same_as<Value, Finding> || std::same_as<Value, Endpoint> || std::same_as<Value, Flow>;
template <class Value>
concept IsList = std::same_as<Value, std::vector<typename Value::value_type>>;

template <class Value>
Json written(Value& value) {
  if constexpr (HasFields<Value>) {
    Json list = Json::array();
    std::apply([&](auto&... field) { (list.push_back(written(field)), ...); }, value.fields());
    return list;
  } else if constexpr (IsList<Value>) {
    Json list = Json::array();
    for (auto& item : value) list.push_back(written(item));
    return list;
  } else if constexpr (IsReported<Value>) {
    return json_of(value);
  } else {
    return value;
  }
}

void require(bool holds) {
  if (!holds) fail(error(cause::bad_argument, "This is no control message.", ""));
}

void read(const Json& json, Finding& finding) {
  finding = finding_from_json(json);
}
void read(const Json& json, Endpoint& endpoint) {
  endpoint = endpoint_from_json(json);
}
void read(const Json& json, Flow& flow) {
  flow = flow_from_json(json);
}

void read(const Json& json, std::string& text) {
  require(json.is_string());
  text = json.get<std::string>();
}

void read(const Json& json, bool& flag) {
  require(json.is_boolean());
  flag = json.get<bool>();
}

std::uint64_t number_up_to(const Json& json, std::uint64_t most) {
  require(json.is_number_unsigned() && json.get<std::uint64_t>() <= most);
  return json.get<std::uint64_t>();
}

void read(const Json& json, Carrier& carrier) {
  carrier = static_cast<Carrier>(number_up_to(json, static_cast<std::uint64_t>(Carrier::Connection)));
}

void read(const Json& json, Verdict& verdict) {
  verdict = static_cast<Verdict>(number_up_to(json, static_cast<std::uint64_t>(Verdict::Error)));
}

template <class Value>
void read(const Json& json, Value& value) {
  if constexpr (HasFields<Value>) {
    require(json.is_array());
    std::size_t at = 0;
    std::apply([&](auto&... field) { ((at < json.size() ? read(json[at++], field) : void()), ...); },
               value.fields());
  } else if constexpr (IsList<Value>) {
    require(json.is_array());
    for (const Json& item : json) read(item, value.emplace_back());
  } else {
    value = static_cast<Value>(number_up_to(json, std::numeric_limits<Value>::max()));
  }
}

template <std::size_t... Type>
Message empty_message(std::size_t type, std::index_sequence<Type...>) {
  Message message;
  ((Type == type ? void(message.emplace<Type>()) : void()), ...);
  return message;
}

}  // namespace

std::string encode(Message message) {
  Json json = Json::array();
  json.push_back(message.index());
  json.push_back(std::visit([](auto& content) { return written(content); }, message));
  return to_json_line(json);
}

std::optional<Message> decode(std::string_view text) {
  constexpr std::size_t types = std::variant_size_v<Message>;
  try {
    const Json json = parse_json(text);
    require(json.is_array() && json.size() == 2);
    Message message = empty_message(number_up_to(json[0], types - 1), std::make_index_sequence<types>());
    std::visit([&](auto& content) { read(json[1], content); }, message);
    return message;
  } catch (const Failure&) {
    return std::nullopt;
  }
}

}  // namespace cm::control
