#include "common/command_line.hpp"

#include <fmt/format.h>
#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include <algorithm>
#include <charconv>

#include "core/text.hpp"

namespace tools {
namespace {

const Option* find_option(const Command& command, const std::string& name) {
  for (const Option& option : command.options) {
    const std::vector<std::string> names = split_list(option.names);
    if (std::find(names.begin(), names.end(), name) != names.end()) return &option;
  }
  return nullptr;
}

// The long option that `prefix` stands for. Tables list stock options first and those have a letter too,
// so a prefix that only new options make ambiguous keeps its stock meaning.
std::string complete(const Command& command, const std::string& prefix) {
  if (find_option(command, prefix) != nullptr) return prefix;
  std::vector<std::string> matches;
  std::vector<std::string> lettered;
  for (const Option& option : command.options) {
    const std::vector<std::string> names = split_list(option.names);
    const auto match = std::find_if(names.begin(), names.end(),
                                    [&](const std::string& name) { return name.starts_with(prefix); });
    if (match == names.end()) continue;
    matches.push_back(*match);
    if (option.keeps_prefixes || (names.front().size() == 2 && names.front() != "-Y"))
      lettered.push_back(*match);
  }
  if (lettered.size() == 1) return lettered.front();
  if (matches.size() > 1) throw UsageError(fmt::format("{} could be {}.", prefix, cm::list_of(matches, 8)));
  return matches.empty() ? prefix : matches.front();
}

// Spells out abbreviated options, and returns the command that the arguments choose.
const Command& expand(const Command& top, std::vector<std::string>& arguments) {
  const Command* command = &top;
  for (std::size_t at = 0; at < arguments.size() && arguments[at] != "--"; ++at) {
    std::string& argument = arguments[at];
    for (const Command& subcommand : top.subcommands) {
      if (command == &top && subcommand.name == argument) command = &subcommand;
    }
    if (argument.starts_with("--")) {
      const std::size_t length = std::min(argument.find('='), argument.size());
      argument.replace(0, length, complete(*command, argument.substr(0, length)));
    }
    const Option* option = find_option(*command, argument);
    if (argument.starts_with('-') && option != nullptr && !option->value_name.empty()) ++at;
  }
  return *command;
}

void read_option(const Option& option, const std::vector<std::string>& values, Parsed& parsed) {
  const std::vector<std::string> names = split_list(option.names);
  parsed.given.insert(names.begin(), names.end());
  const std::string name = CLI::detail::join(names, "/");
  const std::string& value = values.back();
  std::vector<std::string> dropped;
  for (const std::string& earlier : values) {
    if (earlier != value && !option.repeats) dropped.push_back('"' + earlier + '"');
  }
  if (!dropped.empty()) {
    parsed.warnings.push_back(
        fmt::format("{} is given more than once. The last, \"{}\", counts, and {} {} ignored.", name, value,
                    cm::list_of(dropped), dropped.size() == 1 ? "is" : "are"));
  }
  try {
    for (const std::string& each : std::span(values).last(option.repeats ? values.size() : 1))
      option.read(each);
    if (value.empty()) parsed.warnings.push_back(fmt::format("{} is ignored: its value is empty.", name));
  } catch (const UsageWarning& doubt) {
    parsed.warnings.push_back(fmt::format("{}: {}", name, doubt.what()));
  } catch (const UsageError& problem) {
    throw UsageError(fmt::format("{}: {}", name, problem.what()));
  }
}

void describe(CLI::App& app, const Command& command, Parsed& parsed) {
  app.footer(command.examples.empty() ? "" : "Examples:\n" + command.examples);
  app.get_formatter()->column_width(32);
  for (const Option& option : command.options) {
    if (option.value_name.empty()) {
      const auto set = [&option, &parsed] {
        for (const std::string& name : split_list(option.names)) parsed.given.insert(name);
        option.read("");
      };
      app.add_flag_callback(option.names, set, option.help);
      continue;
    }
    const auto read = [&option, &parsed](const CLI::results_t& values) {
      read_option(option, values, parsed);
      return true;
    };
    CLI::Option* added = app.add_option(option.names, read, option.help);
    added->required(option.required);
    if (option.names.starts_with('-'))
      added->type_name(option.value_name)->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  }
}

}  // namespace

void Command::add(std::vector<Option> more) {
  std::move(more.begin(), more.end(), std::back_inserter(options));
}

Parsed parse(const Command& command, std::vector<std::string> arguments) {
  using Outcome = Parsed::Outcome;
  CLI::App app(command.summary, command.name);
  app.set_version_flag("--version", fmt::format("{} (cmkit) {}", command.name, CMKIT_VERSION));
  Parsed parsed;
  describe(app, command, parsed);
  for (const Command& subcommand : command.subcommands) {
    describe(*app.add_subcommand(subcommand.name, subcommand.summary), subcommand, parsed);
  }
  if (!command.subcommands.empty()) app.require_subcommand(0, 1);

  const bool short_help = std::find(arguments.begin(), arguments.end(), "-h") != arguments.end();
  try {
    const Command& chosen = expand(command, arguments);
    if (&chosen != &command) parsed.subcommand = chosen.name;
    std::reverse(arguments.begin(), arguments.end());
    app.parse(arguments);
    if (!chosen.subcommands.empty()) throw UsageError("A command is required.");
    return parsed;
  } catch (const CLI::CallForHelp&) {
    return {short_help ? Outcome::ShortHelp : Outcome::Help, parsed.subcommand, app.help()};
  } catch (const CLI::CallForVersion& version) {
    return {Outcome::Version, parsed.subcommand, std::string(version.what()) + "\n"};
  } catch (const CLI::ParseError& problem) {
    return {Outcome::Error, parsed.subcommand, std::string(problem.what()) + "."};
  } catch (const UsageError& problem) {
    return {Outcome::Error, parsed.subcommand, problem.what()};
  }
}

std::uint64_t read_number(const std::string& text, std::uint64_t least, std::uint64_t most, Base base) {
  std::optional<std::uint64_t> value = cm::parse_unsigned(text);
  if (value && base == Base::C) {
    char* end = nullptr;
    value = std::strtoull(text.c_str(), &end, 0);
    if (*end != '\0') value.reset();
  }
  if (!value || *value < least || *value > most) {
    throw UsageError(fmt::format("\"{}\" is not a whole number from {} to {}.", text, least, most));
  }
  return *value;
}

double read_real(const std::string& text, double least, double most) {
  double value = 0;
  const char* end = text.data() + text.size();
  const auto [stop, problem] = std::from_chars(text.data(), end, value);
  const bool in_range = value >= least && value <= most;  // False for NaN.
  if (problem != std::errc{} || stop != end || !in_range) {
    throw UsageError(fmt::format("\"{}\" is not a number from {} to {}.", text, least, most));
  }
  return value;
}

std::vector<std::string> split_list(const std::string& text) {
  return CLI::detail::split(text, ',');
}

Reader real(double& target, double least, double most) {
  return [&target, least, most](const std::string& text) { target = read_real(text, least, most); };
}

Reader text(std::string& target) {
  return [&target](const std::string& text) { target = text; };
}

Reader flag(bool& target) {
  return [&target](const std::string&) { target = true; };
}

}  // namespace tools
