#include "core/host_settings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/host_pattern.hpp"
#include "core/text.hpp"

namespace cm::host_text {
namespace {

// Open MPI's, Hydra's and Ansible's. As labels, they could be blamed for a fault.
bool is_launchers_key(std::string key) {
  std::ranges::replace(key, '-', '_');
  constexpr std::string_view keys[] = {"slots",
                                       "max_slots",
                                       "slots_max",
                                       "count",
                                       "max_count",
                                       "count_max",
                                       "cpu",
                                       "max_cpu",
                                       "cpu_max",
                                       "np",
                                       "username",
                                       "user_name",
                                       "user",
                                       "port",
                                       "binding",
                                       "ifhn",
                                       "boards",
                                       "sockets",
                                       "cores",
                                       "sockets_per_board",
                                       "cores_per_socket"};
  return std::ranges::count(keys, key) > 0 || key.starts_with("ansible_");
}

// How many letters must be added, dropped or changed.
std::size_t edits_between(std::string_view one, std::string_view other) {
  std::vector<std::size_t> row(other.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : one) {
    std::size_t diagonal = row[0]++;
    for (std::size_t at = 1; at < row.size(); ++at)
      diagonal = std::exchange(
          row[at], std::min({row[at] + 1, row[at - 1] + 1, diagonal + (letter == other[at - 1] ? 0 : 1)}));
  }
  return row.back();
}

bool is_slip_for(std::string_view key, std::string_view meant) {
  return edits_between(key, meant) <= 1 || std::ranges::is_permutation(key, meant);
}

// `rail=2` is a fair label. `rail=mlx5_0` would leave that port untested.
void refuse_near_miss(const std::string& key, std::string_view value, std::string_view word) {
  const std::string_view first = value.substr(0, value.find(','));
  const bool is_address = Address::parse(std::string(without_address_brackets(first))).has_value();
  const bool is_port =
      is_address || same_host_name(first, "all") ||
      (first.size() > 2 && has_digit(first) && !has_digit(first.substr(0, 1)) && !first.starts_with("rail"));
  if (is_port && (key.starts_with("rail") || is_slip_for(key, "rails")))
    refuse(quote(word) + " would be only a label. Write rails= for the ports to test.");
  if (is_slip_for(key, "control") || key == "ctrl" || key == "ansible_host" || key == "ansible_ssh_host" ||
      (is_address && key.starts_with("con")))
    refuse(quote(word) + " would be only a label. Write control= for the address at which the hosts meet.");
}

Rail parse_rail(std::string_view text) {
  check_word(text);
  if (same_host_name(text, "all")) return {};
  if (const auto address = Address::parse(std::string(without_address_brackets(text)))) {
    if (address->is_any() || address->is_multicast())
      refuse(quote(text) + " is not the address of one port.");
    return {.address = address};
  }
  const std::size_t colon = text.find(':');
  const std::string_view device = text.substr(0, colon);
  const auto port = colon == std::string_view::npos ? 1 : parse_unsigned(text.substr(colon + 1));
  if (!is_identifier(device) || holds_only(device, "0123456789.") || !port) {
    refuse(fmt::format("The rail {} is neither an address nor DEVICE:PORT.", quote(text)));
  }
  if (*port < 1 || *port > 255) refuse(fmt::format("The port of {} is not from 1 to 255.", quote(text)));
  return {.device = std::string(device), .port = static_cast<std::uint8_t>(*port)};
}

}  // namespace

void merge(Host& host, const Host& more) {
  const auto settle = [&](std::string_view key, auto& known, const auto& value) {
    if (value.empty()) return;
    if (!known.empty() && known != value) {
      refuse(fmt::format("{} already has a different {}=.", quote(host.name), key));
    }
    known = value;
  };
  settle("control", host.control, more.control);
  settle("rails", host.rails, more.rails);
  for (const auto& [key, value] : more.labels) settle(key, host.labels[key], value);
  if (host.labels.size() > most_labels) {
    refuse(fmt::format("{} has more than {} labels.", quote(host.name), most_labels));
  }
}

Host parse_setting(std::string_view word) {
  if (!is_setting(word))
    refuse(
        quote(word) +
        " is not KEY=VALUE. Put a value that has spaces in double quotes, and give each host its own line.");
  const std::string key = lower_case(std::string(word.substr(0, word.find('='))));
  const std::string_view value = word.substr(key.size() + 1);
  if (value.empty()) refuse(quote(word) + " has no value.");
  if (key == "rails") return {.rails = parse_rails(value)};
  check_word(word);
  if (key != "control") {
    refuse_near_miss(key, value, word);
    return is_launchers_key(key) ? Host{} : Host{.labels = {{key, std::string(value)}}};
  }
  const std::string control(without_address_brackets(value));
  if (!Address::parse(control) && (!is_identifier(control) || holds_only(control, "0123456789."))) {
    refuse(quote(word) + " is neither an address nor a host name.");
  }
  return {.control = control};
}

}  // namespace cm::host_text

namespace cm {

std::string Rail::text() const {
  return address ? address->text() : is_all() ? "all" : fmt::format("{}:{}", device, port);
}

std::vector<Rail> parse_rails(std::string_view text) {
  using namespace host_text;
  std::vector<Rail> rails;
  for (const std::string_view part : split_commas(text)) {
    const Rail rail = parse_rail(part);
    if (std::find(rails.begin(), rails.end(), rail) == rails.end()) rails.push_back(rail);
    if (rails.size() > most_rails) refuse(fmt::format("A host has at most {} rails.", most_rails));
  }
  if (rails.empty()) refuse("The list of rails is empty.");
  if (rails.size() > 1 && std::find(rails.begin(), rails.end(), Rail{}) != rails.end()) {
    refuse(fmt::format("The rails {} hold \"all\", which must stand alone.", quote(text)));
  }
  return rails;
}

}  // namespace cm
