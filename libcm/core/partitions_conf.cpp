// The grammar is that of opensm's manual. Where its parser (osm_prtn_config.c) differs, the parser is
// followed.
#include "core/partitions_conf.hpp"

#include <fmt/format.h>

#include <charconv>

#include "core/plan_builder.hpp"
#include "core/text.hpp"

namespace cm {
namespace {

/// `name`, or `name=value`.
struct ConfItem {
  std::string_view name;
  std::optional<std::string_view> value;
};

std::string_view without_margins(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \t");
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(" \t") - first + 1);
}

// What lies between the commas. There is always at least one.
std::vector<ConfItem> items_in(std::string_view text) {
  std::vector<ConfItem> items;
  while (true) {
    const std::string_view item = text.substr(0, text.find(','));
    const std::size_t equals = item.find('=');
    items.push_back({without_margins(item.substr(0, equals))});
    if (equals != std::string_view::npos) items.back().value = without_margins(item.substr(equals + 1));
    if (item.size() == text.size()) return items;
    text.remove_prefix(item.size() + 1);
  }
}

// opensm takes any beginning of a keyword for the keyword, and the first keyword that fits.
bool abbreviates(std::string_view word, std::string_view keyword) {
  return !word.empty() && keyword.starts_with(word);
}

// As in C: hexadecimal after 0x, and octal after 0.
std::optional<std::uint64_t> c_number(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  if (!text.starts_with('0') || text.starts_with("0x") || text.starts_with("0X")) return parse_unsigned(text);
  std::uint64_t value = 0;
  const auto [stop, problem] = std::from_chars(text.data(), text.data() + text.size(), value, 8);
  return problem == std::errc{} && stop == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

std::string cited(std::string_view word) {
  constexpr std::size_t longest = 48;
  return fmt::format("\"{}{}\"", printable(word.substr(0, longest)), word.size() > longest ? "..." : "");
}

struct GroupFlagRule {
  std::string_view name;
  std::uint64_t least;
  std::uint64_t most;
  std::string_view hint;
  void (*store)(GroupFlags&, std::uint32_t) = nullptr;  ///< Null for what is not kept.
};

// In opensm's order, so that `s` is `scope`.
constexpr GroupFlagRule group_flag_rules[] = {
    {"mtu", 1, 5, "It is a code: 4 is 2048 bytes, and 5 is 4096.",
     [](GroupFlags& flags, std::uint32_t code) { flags.mtu_code = code & 0xff; }},
    {"rate", 2, 24, "It is a code: 3 is 10 Gb/s, 7 is 40, 12 is 56, and 16 is 100.",
     [](GroupFlags& flags, std::uint32_t code) { flags.rate_code = code & 0xff; }},
    {"scope", 1, 15, "The usual one is 2, link-local.",
     [](GroupFlags& flags, std::uint32_t scope) { flags.scopes |= static_cast<std::uint16_t>(1U << scope); }},
    {"Q_Key", 0, 0xffffffff, "IPoIB's is 0x0b1b.",
     [](GroupFlags& flags, std::uint32_t qkey) { flags.qkey = qkey; }},
    {"TClass", 0, 0xff, "The default is 0."},
    {"sl", 0, 15, "The default is 0.",
     [](GroupFlags& flags, std::uint32_t sl) { flags.service_level = sl & 0xff; }},
    {"FlowLabel", 0, 0xfffff, "The default is 0."},
};

const GroupFlagRule* group_flag_named(std::string_view word) {
  for (const GroupFlagRule& rule : group_flag_rules) {
    if (abbreviates(word, rule.name)) return &rule;
  }
  return nullptr;
}

constexpr std::pair<std::string_view, PortClass> port_keywords[] = {{"ALL", PortClass::All},
                                                                    {"ALL_CAS", PortClass::Adapters},
                                                                    {"ALL_SWITCHES", PortClass::Switches},
                                                                    {"ALL_ROUTERS", PortClass::Routers},
                                                                    {"SELF", PortClass::Manager}};

constexpr char definition_form[] = "A definition is `Name=0x0001, FLAG, ... : PORT=full, ... ;`.";

class ConfParser {
 public:
  ConfParser(std::string_view text, const std::string& path) : lines_(text, path), builder_(path, lines_) {}

  PartitionPlan parse() && {
    while (lines_.advance()) read_line(lines_.code());
    if (open_since_ != 0) {
      lines_.refuse("the file ends before this definition's `;`, so it may have been cut short",
                    "End the definition with `;`.", open_since_);
    }
    if (!has_definition_) {
      lines_.refuse("the file ends with no definition, so opensm would set it aside", definition_form);
    }
    return std::move(builder_).finish();
  }

 private:
  void read_line(std::string_view rest) {
    while (rest = without_margins(rest), !rest.empty()) {
      std::string_view part = rest.substr(0, rest.find(';'));
      const bool ends_definition = part.size() < rest.size();
      rest.remove_prefix(part.size() + (ends_definition ? 1 : 0));
      const bool lone_semicolon = part.empty();
      if (open_since_ == 0) part = read_head(part);
      const bool bare_group = read_members(part);
      if (ends_definition) {
        open_since_ = 0;
        if (lone_semicolon)
          check_overrun(rest, "a `;` that starts a line", "Put the `;` right after the last port.");
        if (bare_group)
          check_overrun(rest, "an MGID with no flag before its `;`", "Put a comma before the `;`.");
      } else if (bare_group) {
        check_stray_flags();
      }
    }
  }

  // Returns what follows the colon.
  std::string_view read_head(std::string_view part) {
    if (part.empty()) lines_.refuse("this `;` ends no definition", "Remove it.");
    const std::size_t colon = part.find(':');
    const std::vector<ConfItem> items = items_in(part.substr(0, colon));
    if (colon == std::string_view::npos) {
      lines_.refuse(fmt::format("{} starts a definition, but no `:` follows on the same line", cited(part)),
                    definition_form);
    }
    DefinitionHead head;
    read_name(items.front(), head);
    for (const ConfItem& flag : std::span(items).subspan(1)) read_partition_flag(flag, head);
    builder_.begin_definition(std::move(head));
    open_since_ = lines_.number();
    has_definition_ = true;
    return part.substr(colon + 1);
  }

  void read_name(const ConfItem& item, DefinitionHead& head) const {
    const bool only_pkey = !item.value && item.name.find_first_of("0123456789") == 0;
    if (!only_pkey) head.name = item.name;
    if (!only_pkey && !item.value) return;
    const std::string_view text = only_pkey ? item.name : *item.value;
    const std::optional<std::uint64_t> pkey = c_number(text);
    if (!pkey || *pkey > 0xffff) {
      lines_.refuse(fmt::format("{} is not a pkey", cited(text)),
                    item.name == "mgid" ? "An `mgid=` line belongs before its definition's `;`."
                                        : "Write a number up to 0xffff, and a comma before each flag.");
    }
    head.pkey = {static_cast<std::uint16_t>(*pkey)};
  }

  void read_partition_flag(const ConfItem& flag, DefinitionHead& head) {
    if (read_group_flag(flag, head.flags)) return;
    const bool ipoib = abbreviates(flag.name, "ipoib");
    if (ipoib || flag.name == "indx0") {
      if (flag.value) {
        lines_.refuse(fmt::format("{} takes no value, and opensm ignores it", cited(flag.name)),
                      "Write the flag alone, or leave it out.");
      }
      (ipoib ? head.ipoib : head.first_slot) = true;
    } else if (abbreviates(flag.name, "defmember")) {
      if (!flag.value) lines_.refuse("defmember has no value", "Write defmember=full, limited or both.");
      head.default_membership = read_membership(*flag.value);
    } else {
      lines_.refuse(fmt::format("{} is not a flag of a partition, and opensm ignores it", cited(flag.name)),
                    "The flags are ipoib, indx0, defmember, mtu, rate, sl, scope, Q_Key, TClass and "
                    "FlowLabel, with commas between them.");
    }
  }

  // False if it is not one. Nothing between two commas is harmless.
  bool read_group_flag(const ConfItem& flag, GroupFlags& flags) const {
    if (flag.name.empty() && !flag.value) return true;
    const GroupFlagRule* rule = group_flag_named(flag.name);
    if (rule == nullptr) return false;
    const std::optional<std::uint64_t> value = c_number(flag.value.value_or(""));
    if (!value || *value < rule->least || *value > rule->most) {
      lines_.refuse(fmt::format("{} must be a number from {} to {}, not {}", rule->name, rule->least,
                                rule->most, cited(flag.value.value_or(""))),
                    std::string(rule->hint));
    }
    if (rule->store != nullptr) rule->store(flags, static_cast<std::uint32_t>(*value));
    return true;
  }

  PartitionMembership read_membership(std::string_view word) {
    using enum PartitionMembership;
    if (word.empty()) {
      lines_.warn("no membership follows the `=`, which opensm takes for full", "Write =full or =limited.");
      return Full;
    }
    for (const PartitionMembership membership : {Full, Both, Limited}) {
      if (abbreviates(word, name_of(membership))) return membership;
    }
    lines_.refuse(fmt::format("{} is not a membership, and opensm would take it for limited", cited(word)),
                  "Write full, limited or both, in lower case, and a comma before the next port.");
  }

  // True if `part` ends in an MGID with no comma after it.
  bool read_members(std::string_view part) {
    const std::vector<ConfItem> items = items_in(part);
    if (part.find(':') < part.find("mgid")) {
      lines_.refuse(
          fmt::format("there is a `:` among the ports of the definition that starts on line {}", open_since_),
          "End each definition with `;`, and write a GUID as 0x0002c90300001234.");
    }
    for (auto item = items.begin(); item != items.end(); ++item) {
      if (item->name == "mgid") {
        read_group(item->value.value_or(""), {item + 1, items.end()});
        return item + 1 == items.end();
      }
      read_port(*item);
    }
    return false;
  }

  void read_port(const ConfItem& port) {
    if ((port.name.empty() && !port.value) || abbreviates(port.name, "NONE")) return;
    const auto membership = [&] {
      return port.value ? read_membership(*port.value) : builder_.head().default_membership;
    };
    for (const auto& [keyword, ports] : port_keywords) {
      if (abbreviates(port.name, keyword)) return builder_.add_ports(ports, membership());
    }
    const std::optional<std::uint64_t> guid = c_number(port.name);
    if (guid.value_or(0) == 0) {
      lines_.refuse(fmt::format("{} is not a port GUID", cited(port.name)),
                    "Write a GUID as 0x0002c90300001234, or ALL, ALL_CAS, ALL_SWITCHES, ALL_ROUTERS or SELF, "
                    "with commas between them.");
    }
    builder_.add_port(*guid, membership());
  }

  void read_group(std::string_view text, std::span<const ConfItem> own_flags) {
    const std::optional<Gid> mgid = Gid::parse(std::string(text));
    if (!mgid || mgid->bytes[0] != 0xff) {
      lines_.refuse(fmt::format("{} is not a multicast GID", cited(text)),
                    "Write it as an IPv6 address that starts with ff, such as mgid=ff12:401b::1.");
    }
    GroupFlags flags = builder_.head().flags;
    for (const ConfItem& flag : own_flags) {
      if (read_group_flag(flag, flags)) continue;
      lines_.refuse(fmt::format("{} is not a flag of a group, and opensm ignores it", cited(flag.name)),
                    "Only mtu, rate, sl, scope, Q_Key, TClass and FlowLabel may follow an MGID on its line.");
    }
    builder_.add_group(*mgid, flags);
  }

  // After `construct` opensm loses its place, and takes what lies past the line's end for a definition.
  void check_overrun(std::string_view rest_of_line, std::string_view construct, const std::string& fix) {
    const std::optional<std::string_view> overrun = rest_of_line.empty() ? lines_.overrun() : rest_of_line;
    if (!overrun) {
      lines_.warn(
          fmt::format("opensm reads past the end of the line after {}, and may reject the file", construct),
          fix);
    } else if (const std::string_view text = without_margins(*overrun); !text.empty()) {
      lines_.refuse(
          fmt::format("opensm loses its place after {}, and stumbles on {} from this or an earlier line",
                      construct, cited(text)),
          fix);
    }
  }

  // For the flags of an MGID that has none, opensm looks past the line's end.
  void check_stray_flags() const {
    for (const ConfItem& item : items_in(lines_.overrun().value_or(""))) {
      if (!item.value || (!item.name.empty() && group_flag_named(item.name) == nullptr)) continue;
      lines_.refuse(
          fmt::format("opensm takes {} in a comment, on this or an earlier line, for a flag of the MGID",
                      cited(fmt::format("{}={}", item.name, *item.value))),
          "Put a comma after the MGID.");
    }
  }

  ConfLines lines_;
  PlanBuilder builder_;
  std::uint32_t open_since_ = 0;  ///< The first line of a definition whose `;` is yet to come.
  bool has_definition_ = false;
};

}  // namespace

PartitionPlan parse_partitions_conf(std::string_view text, const std::string& path) {
  return ConfParser(text, path).parse();
}

}  // namespace cm
