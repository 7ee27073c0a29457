#include <fmt/core.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "core/text.hpp"
#include "report/json.hpp"
#include "report/json_fields.hpp"
#include "report/text.hpp"

namespace cm {
namespace {

constexpr std::size_t deepest_nesting = 32;
constexpr std::size_t most_fields = 256;  // An ordered object finds a field by linear search.
constexpr std::size_t most_values = 6'000'000;

[[noreturn]] void refuse(std::string message) {
  fail(error(cause::bad_argument, std::move(message), "Give a document as `--json` wrote it."));
}

// Reads one value, and knows the way to it so that an error can say "flows[3].sent".
class Reader {
 public:
  explicit Reader(const Json& value, const Reader* parent = nullptr, std::string_view name = {},
                  std::size_t index = 0)
      : value_(value), parent_(parent), name_(name), index_(index) {}

  void operator()(std::string_view name, auto& target) const {
    if (const Json* field = find(name)) Reader(*field, this, name).read(target);
  }
  void always(std::string_view name, auto& target) const { (*this)(name, target); }
  void required(std::string_view name, auto& target) const {
    if (find(name) == nullptr) refuse(fmt::format("{} has no \"{}\".", place(), name));
    (*this)(name, target);
  }

  void read(std::string& target) const {
    expect(value_.is_string(), "a string");
    target = value_.get_ref<const std::string&>();
  }
  void read(double& target) const {
    expect(value_.is_number() && value_.get<double>() >= 0, "a number of 0 or more");
    target = value_.get<double>();
  }
  template <std::integral Integer>
  void read(Integer& target) const {
    const auto take = [&](auto number) {
      target = static_cast<Integer>(number);
      return std::in_range<Integer>(number);
    };
    const bool fits = value_.is_number_unsigned() ? take(value_.get<std::uint64_t>())
                                                  : is_whole() && take(value_.get<std::int64_t>());
    if (fits) return;
    using Limits = std::numeric_limits<Integer>;
    expect(false, fmt::format("a whole number from {} to {}", Limits::min(), Limits::max()));
  }
  void read(Pkey& target) const {
    if (value_.is_number()) return read(target.value);
    const auto number = parse_unsigned(value_.is_string() ? value_.get<std::string>() : "");
    expect(number && *number <= 0xffff, "a pkey such as \"0x8001\"");
    target.value = static_cast<std::uint16_t>(*number);
  }
  void read(Verdict& target) const { read_name(target, Verdict::Error); }
  void read(FlowKind& target) const { read_name(target, FlowKind::Rc); }
  void read(Severity& target) const { read_name(target, Severity::Warning); }
  void read(Confidence& target) const { read_name(target, Confidence::Likely); }
  void read(std::map<std::string, std::string>& labels) const {
    for (const auto& [name, value] : fields()) Reader(value, this, name).read(labels[name]);
  }
  void read(std::vector<Evidence>& evidence) const {
    for (const auto& [name, value] : fields()) {
      if (!value.is_null()) evidence.push_back({name, Reader(value, this, name).fact()});
    }
  }
  template <class Value>
  void read(std::optional<Value>& target) const {
    read(target.emplace());
  }
  template <class Item>
  void read(std::vector<Item>& items) const {
    expect(value_.is_array(), "a list");
    if (value_.size() > most_items) refuse(fmt::format("{} has more than {} items.", place(), most_items));
    items.resize(value_.size());
    for (std::size_t at = 0; at < items.size(); ++at) Reader(value_[at], this, {}, at).read(items[at]);
  }
  void read(auto& record) const { each_field(record, *this); }

 private:
  // A record in memory is far larger than the shortest text for it.
  static constexpr std::size_t most_items = 500'000;

  const Json::object_t& fields() const {
    expect(value_.is_object(), "an object");
    return value_.get_ref<const Json::object_t&>();
  }
  const Json* find(std::string_view name) const {
    for (const auto& [key, value] : fields()) {
      if (key == name) return value.is_null() ? nullptr : &value;
    }
    return nullptr;
  }
  // Some JSON tools rewrite 100 as 100.0 or 1e2.
  bool is_whole() const {
    if (!value_.is_number_float()) return value_.is_number();
    const double number = value_.get<double>();
    return number == std::floor(number) && std::abs(number) < 0x1p63;
  }
  bool is_shallower_than(std::size_t depth) const {
    if (!value_.is_structured()) return true;
    return depth > 0 && std::all_of(value_.begin(), value_.end(), [&](const Json& part) {
             return Reader(part).is_shallower_than(depth - 1);
           });
  }
  Evidence::Value fact() const {
    if (value_.is_boolean()) return value_.get<bool>();
    if (value_.is_string()) return value_.get<std::string>();
    if (value_.is_number_integer() && value_.get<double>() < 0x1p63) return value_.get<std::int64_t>();
    if (value_.is_number()) return value_.get<double>();
    expect(is_shallower_than(deepest_nesting), "nested less deeply");
    return to_json_line(value_);
  }
  template <class Enum>
  void read_name(Enum& target, Enum last) const {
    for (int code = 0; value_.is_string() && code <= static_cast<int>(last); ++code) {
      target = static_cast<Enum>(code);
      if (name_of(target) == value_.get_ref<const std::string&>()) return;
    }
    std::string names;
    for (int code = 0; code <= static_cast<int>(last); ++code) {
      names += fmt::format("{}\"{}\"", code == 0 ? "" : ", ", name_of(static_cast<Enum>(code)));
    }
    expect(false, "one of " + names);
  }

  std::string path() const {
    if (parent_ == nullptr) return "";
    if (parent_->value_.is_array()) return fmt::format("{}[{}]", parent_->path(), index_);
    return fmt::format("{}{}{:.64}", parent_->path(), parent_->parent_ == nullptr ? "" : ".", name_);
  }
  std::string place() const { return parent_ == nullptr ? "The document" : '"' + path() + '"'; }
  void expect(bool fits, std::string_view wanted) const {
    if (fits) return;
    const std::string found = value_.is_array()    ? "a list"
                              : value_.is_object() ? "an object"
                                                   : to_json_line(value_).substr(0, 64);
    refuse(fmt::format("{} must be {}, not {}.", place(), wanted, found));
  }

  const Json& value_;
  const Reader* parent_;
  std::string_view name_;
  std::size_t index_;
};

template <class Record>
Record read_record(const Json& value) {
  Record record;
  Reader(value).read(record);
  return record;
}

// A first pass that builds nothing. The parser's own callback would do, but takes quadratic time on lists.
class LimitCheck final : public Json::json_sax_t {
 public:
  explicit LimitCheck(std::string_view text) : text_(text) {}

  bool null() override { return count(); }
  bool boolean(bool) override { return count(); }
  bool number_integer(std::int64_t) override { return count(); }
  bool number_unsigned(std::uint64_t) override { return count(); }
  bool number_float(double, const std::string&) override { return count(); }
  bool string(std::string&) override { return count(); }
  bool binary(Json::binary_t&) override { return count(); }
  bool start_object(std::size_t) override { return open(); }
  bool start_array(std::size_t) override { return open(); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }
  bool key(std::string&) override {
    if (++fields_.back() > most_fields)
      refuse(fmt::format("An object has more than {} fields.", most_fields));
    return true;
  }
  bool parse_error(std::size_t position, const std::string&, const Json::exception&) override {
    if (position > text_.size() && !fields_.empty()) refuse("The JSON is cut short.");
    if (text_.find_first_not_of(" \t\r\n") == std::string_view::npos) refuse("It is empty.");
    const std::string_view before = text_.substr(0, position - 1);
    refuse(fmt::format("It is not JSON: see line {}, column {}.",
                       std::count(before.begin(), before.end(), '\n') + 1,
                       before.size() - (before.rfind('\n') + 1) + 1));
  }

 private:
  bool count() {
    if (++values_ > most_values) refuse(fmt::format("It has more than {} values.", most_values));
    return true;
  }
  bool open() {
    if (fields_.size() == deepest_nesting)
      refuse(fmt::format("It nests more than {} deep.", deepest_nesting));
    fields_.push_back(0);
    return count();
  }
  bool close() {
    fields_.pop_back();
    return true;
  }

  std::string_view text_;
  std::vector<std::size_t> fields_;  // Seen so far, at each open level.
  std::size_t values_ = 0;
};

}  // namespace

Json parse_json(std::string_view text) {
  LimitCheck check(text);
  Json::sax_parse(text, &check);
  return Json::parse(text);
}

RunResult run_from_json(const Json& value) {
  unsigned schema = 0;
  Reader(value).required("schema", schema);
  if (schema != json_schema) {
    fail(error(cause::bad_argument,
               fmt::format("It has schema {}, and this release reads schema {}.", schema, json_schema),
               "Open it with the release that wrote it, or a later one."));
  }
  return read_record<RunResult>(value);
}

Finding finding_from_json(const Json& value) {
  return read_record<Finding>(value);
}

Endpoint endpoint_from_json(const Json& value) {
  return read_record<Endpoint>(value);
}

Flow flow_from_json(const Json& value) {
  return read_record<Flow>(value);
}

}  // namespace cm
