// The names that a pattern such as "gpu[01-64]!gpu07" stands for, and what the readers of host lists share.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cm::host_text {

/// Throws `bad_argument`.
[[noreturn]] void refuse(const std::string& reason);
std::string quote(std::string_view text);
/// Refuses text that is too long, or could steer a terminal.
void check_word(std::string_view word);

bool holds_only(std::string_view text, std::string_view characters);
bool has_digit(std::string_view text);
bool is_identifier(std::string_view text);
/// KEY=VALUE.
bool is_setting(std::string_view word);
/// The parts between commas that are not inside brackets, without the empty ones.
std::vector<std::string_view> split_commas(std::string_view text);
std::string_view without_address_brackets(std::string_view text);
/// The same for every spelling of one host.
std::string key_of_host(const std::string& name);

struct Selection {
  std::vector<std::string> names;     ///< Each once, in the order given.
  std::vector<std::string> excluded;  ///< By -NAME. That holds for the whole list, wherever it stands.
};

/// Keeps count of its work, so that no short text can ask for a great deal.
class PatternReader {
 public:
  /// Terms between , ! & and ^, taken from left to right.
  Selection select(std::string_view expression);
  /// For a host that is reached by its control address, and so may be called anything.
  std::vector<std::string> aliases(std::string_view list);

 private:
  std::vector<std::string> expand(std::string_view pattern);
  std::vector<std::string> hosts_in(std::string_view term);
  void spend(std::size_t work);

  std::size_t spent_ = 0;
};

[[noreturn]] void refuse_size(std::string_view pattern);

}  // namespace cm::host_text
