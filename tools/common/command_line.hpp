// Options as a table, so that one file knows CLI11 and every tool reads numbers the same way.
#pragma once

#include <functional>
#include <limits>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include "core/time.hpp"

namespace tools {

/// Thrown by a reader, or after parsing, with a sentence that names the cause.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Thrown by a reader that has taken its value, but doubts that the user meant it. Parsing goes on.
struct UsageWarning : std::runtime_error {
  using std::runtime_error::runtime_error;
};

using Reader = std::function<void(const std::string& text)>;

struct Option {
  std::string names;       ///< As "-C,--count". A name with no dash is positional.
  std::string value_name;  ///< Empty for a flag, which takes no value.
  std::string help;
  Reader read;
  bool required = false;
  bool keeps_prefixes = false;  ///< It was released before the other options that start as it does.
  bool repeats = false;         ///< Its reader is called for each time that it is given.
};

struct Command {
  std::string name;
  std::string summary;
  std::string examples;  ///< Shown under the options.
  std::vector<Option> options;
  std::vector<Command> subcommands;

  void add(std::vector<Option> more);
};

struct Parsed {
  enum class Outcome { Run, Help, ShortHelp, Version, Error };
  Outcome outcome = Outcome::Run;
  std::string subcommand;
  std::string text;                   ///< The help, the version line, or what is wrong.
  std::set<std::string> given;        ///< Every name of each option that was given.
  std::vector<std::string> warnings;  ///< Sentences about values that were dropped, or look like slips.
};

/// Calls the reader of each option that is given, in the table's order. As with getopt, the last of a
/// repeated option wins, with a warning, and a long option may be cut to any prefix that is its alone.
Parsed parse(const Command& command, std::vector<std::string> arguments);

/// `Decimal` reads 010 as ten; `C` reads it as eight, as strtol does. Both take 0x.
enum class Base { Decimal, C };

std::uint64_t read_number(const std::string& text, std::uint64_t least, std::uint64_t most,
                          Base base = Base::Decimal);
double read_real(const std::string& text, double least, double most);
/// The parts between commas.
std::vector<std::string> split_list(const std::string& text);

template <class Target>
struct Unwrapped {
  using Type = Target;
};
template <class Target>
struct Unwrapped<std::optional<Target>> {
  using Type = Target;
};

/// `target` is an unsigned integer or an optional one, wide enough for `most`.
template <class Target>
Reader number(Target& target, std::uint64_t least, std::uint64_t most, Base base = Base::Decimal) {
  return [&target, least, most, base](const std::string& text) {
    target = static_cast<typename Unwrapped<Target>::Type>(read_number(text, least, most, base));
  };
}

/// `target` is a duration or an optional one. Fractions work; the limit is 40 days.
template <class Target>
Reader seconds(Target& target, double least = 0) {
  return [&target, least](const std::string& text) {
    target = cm::from_seconds(read_real(text, least, 40 * 86400.0));
  };
}

Reader real(double& target, double least, double most);
Reader text(std::string& target);
Reader flag(bool& target);

}  // namespace tools
