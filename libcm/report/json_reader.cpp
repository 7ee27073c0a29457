#include <fmt/format.h>

#include <array>
#include <cmath>
#include <functional>
#include <sstream>

#include "core/text.hpp"
#include "report/json_fields.hpp"
#include "report/saved_run.hpp"
#include "report/text.hpp"

namespace cm {
namespace {

constexpr char white_space[] = " \t\r\n";
constexpr std::size_t deepest_nesting = 32;
constexpr std::size_t most_fields = 256;  // An ordered object finds a field by linear search.
constexpr std::size_t most_values = 6'000'000;
constexpr std::size_t most_items =
    500'000;  // A record in memory is far larger than the shortest text for it.
constexpr std::size_t most_documents = 65'536;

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
  void read(Limit& target) const { read_name(target, Limit::Receiver); }
  void read(CheckLine::Result& target) const { read_name(target, CheckLine::Result::Warning); }

  template <class Value>
  void read(std::map<std::string, Value>& named) const {
    for (const auto& [name, value] : fields()) Reader(value, this, name).read(named[name]);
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

// Builds trees within the limits. The parser's own callback would do, but takes quadratic time on lists, and
// its ordered objects copy all their values each time that they grow.
class TreeBuilder final : public Json::json_sax_t {
 public:
  using FlowHandler = std::function<void(const Json& flow)>;

  /// With `take_flow`, the items of a document's "flows" go there and not into the tree.
  explicit TreeBuilder(std::string_view text, FlowHandler take_flow = {})
      : text_(text), take_flow_(std::move(take_flow)) {}

  /// The parser counts from the start of its document.
  void begin_at(std::size_t offset) { offset_ = offset; }
  Json take() { return std::move(tree_); }

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(std::int64_t value) override { return add(value); }
  bool number_unsigned(std::uint64_t value) override { return add(value); }
  bool number_float(double value, const std::string&) override { return add(value); }
  bool string(std::string& value) override { return add(value); }
  bool binary(Json::binary_t&) override { return false; }
  bool start_object(std::size_t) override { return open(); }
  bool start_array(std::size_t) override { return open(); }
  bool key(std::string& name) override {
    if (level().names.size() == most_fields)
      refuse(fmt::format("An object has more than {} fields.", most_fields));
    level().names.push_back(name);
    return true;
  }
  bool end_object() override {
    Json object = Json::object();
    auto& fields = object.get_ref<Json::object_t&>();
    fields.reserve(level().names.size());
    for (std::size_t at = 0; at < level().names.size(); ++at)
      fields[level().names[at]] = std::move(level().values[at]);
    return close(std::move(object));
  }
  bool end_array() override { return close(std::move(level().values)); }
  bool parse_error(std::size_t position, const std::string&, const Json::exception&) override {
    position += offset_;
    // A launcher passes on whole lines, but from its hosts in any order.
    constexpr std::string_view opening = "{\n  \"schema\": ";
    if (const std::size_t first = text_.find(opening, offset_);
        depth_ > 0 && first < position && text_.find(opening, first + 1) < position + 1) {
      fail(error(cause::bad_argument, "One run begins in the middle of another.",
                 "Use bringup, or give each host its own files with srun's --output and --error."));
    }
    if (position > text_.size() && depth_ > 0) refuse("The JSON is cut short.");
    if (text_.find_first_not_of(white_space) == std::string_view::npos) refuse("It is empty.");
    if (text_.substr(0, 4).find('\0') != std::string_view::npos)
      refuse("It is UTF-16 or not text. Save it as UTF-8.");
    const std::string_view before = text_.substr(0, position - 1);
    refuse(fmt::format("It is not JSON: see line {}, column {}.",
                       std::count(before.begin(), before.end(), '\n') + 1,
                       before.size() - (before.rfind('\n') + 1) + 1));
  }

 private:
  // An object or a list that is still open. Only an object has names.
  struct Level {
    std::vector<std::string> names;
    Json::array_t values;
  };

  Level& level() { return levels_[depth_ - 1]; }
  bool is_in_flows() const {
    return depth_ == 2 && !levels_[0].names.empty() && levels_[0].names.back() == "flows" &&
           levels_[1].names.empty();
  }
  bool add(Json value) {
    if (++values_ > most_values) refuse(fmt::format("It has more than {} values.", most_values));
    if (depth_ == 0) {
      tree_ = std::move(value);
    } else if (take_flow_ && is_in_flows()) {
      take_flow_(value);
    } else {
      level().values.push_back(std::move(value));
    }
    return true;
  }
  bool open() {
    if (depth_ == deepest_nesting) refuse(fmt::format("It nests more than {} deep.", deepest_nesting));
    ++depth_;
    return true;
  }
  bool close(Json value) {
    level().names.clear();
    level().values.clear();
    --depth_;
    return add(std::move(value));
  }

  std::string_view text_;
  FlowHandler take_flow_;
  std::size_t offset_ = 0;
  std::array<Level, deepest_nesting> levels_;
  std::size_t depth_ = 0;
  std::size_t values_ = 0;
  Json tree_;
};

// A list of flows that had to grow would need three times their room. Each has a "kind".
std::size_t likely_flows_in(std::string_view text) {
  constexpr std::string_view field = "\"kind\"";
  std::size_t count = 0;
  for (std::size_t at = text.find(field); at != std::string_view::npos && count < most_items;
       at = text.find(field, at + 1))
    ++count;
  return count;
}

// Turns each flow of a document into a record as soon as it is parsed.
class SavedRunReader {
 public:
  SavedRunReader(bool keeps_original, std::size_t likely_flows) : keeps_original_(keeps_original) {
    flows_.reserve(likely_flows);
  }

  void add_flow(const Json& flow) {
    if (problem_) return;
    if (flows_.size() == most_items) refuse(fmt::format("\"flows\" has more than {} items.", most_items));
    if (keeps_original_) lines_.push_back(to_json_line(flow));
    const Reader document(any_object_);
    const Reader list(any_list_, &document, "flows");
    try {
      const Reader item(flow, &list, {}, flows_.size());
      item.read(flows_.emplace_back());
    } catch (const Failure& failure) {
      problem_ = failure.finding();  // Another schema would explain it, and that field may come later.
    }
  }

  SavedRun finish(Json tree) {
    SavedRun saved{run_from_json(tree)};
    if (problem_) fail(*problem_);
    if (saved.run.verdict == Verdict::Pass && first_error(saved.run.findings) != nullptr) {
      refuse("Its result is \"pass\", yet it has an error among its findings.");
    }
    saved.run.flows = std::exchange(flows_, {});
    if (keeps_original_) saved.original = {std::move(tree), std::exchange(lines_, {})};
    return saved;
  }

 private:
  // The way to a flow, for an error message.
  const Json any_object_ = Json::object();
  const Json any_list_ = Json::array();
  const bool keeps_original_;
  std::vector<Flow> flows_;
  std::vector<std::string> lines_;
  std::optional<Finding> problem_;
};

}  // namespace

Json parse_json(std::string_view text) {
  TreeBuilder builder(text);
  Json::sax_parse(text, &builder);
  return builder.take();
}

std::vector<SavedRun> read_saved_runs(std::string text, bool keeps_originals) {
  // Only a stream tells where the parser stopped.
  std::istringstream stream(std::move(text));
  const std::string_view all = stream.view();
  SavedRunReader reader(keeps_originals, likely_flows_in(all));
  TreeBuilder builder(all, [&](const Json& flow) { reader.add_flow(flow); });
  std::vector<SavedRun> runs;
  std::size_t offset = 0;
  do {
    if (runs.size() == most_documents) refuse(fmt::format("It holds more than {} runs.", most_documents));
    builder.begin_at(offset);
    Json::sax_parse(stream, &builder, Json::input_format_t::json, /*strict=*/false);
    runs.push_back(reader.finish(builder.take()));
    offset = stream.tellg();
  } while (all.find_first_not_of(white_space, offset) != std::string_view::npos);
  return runs;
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
