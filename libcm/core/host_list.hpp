// The hosts of a mesh, from a list or a host file. What cannot be read throws `Failure(bad_argument)`.
#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "core/address.hpp"

namespace cm {

inline constexpr std::size_t most_hosts = 16384;
inline constexpr std::size_t most_rails = 64;   ///< Of one host.
inline constexpr std::size_t most_labels = 16;  ///< Of one host.

/// Which port to test: the one that has `address`, or `port` of `device`, or (neither) every active port.
/// `device` may be an interface's name.
struct Rail {
  std::optional<Address> address;
  std::string device;
  std::uint8_t port = 1;

  bool is_all() const { return !address && device.empty(); }
  /// As `parse_rails` reads it.
  std::string text() const;
  bool operator==(const Rail&) const = default;
};

struct Host {
  std::string name;     ///< As the user first typed it. With `control`, any printable text.
  std::string control;  ///< An address or a name. Empty when not given.
  std::vector<Rail> rails;
  std::map<std::string, std::string> labels;  ///< Keys are in lower case.
  bool operator==(const Host&) const = default;
};

/// Names and addresses between commas or spaces, as Slurm, pdsh and ClusterShell write them:
/// "login,n[01-09]!n07". Like `parse_host_file`, it returns each host once, in the order given, and at least
/// one.
std::vector<Host> parse_host_list(std::string_view text);

/// Lines of "LIST [control=ADDRESS] [rails=RAILS] [LABEL=VALUE...]". `file_name` is for messages.
std::vector<Host> parse_host_file(std::string_view text, std::string_view file_name);

/// "ADDRESS", "DEVICE" or "DEVICE:PORT" between commas, or "all" alone.
std::vector<Rail> parse_rails(std::string_view text);

/// Ignores case, as name servers do.
bool same_host_name(std::string_view first, std::string_view second);

}  // namespace cm
