// Groups as people list them: one a line, with ranges, ports and sources.
#pragma once

#include "core/address.hpp"
#include "core/failure.hpp"

namespace cm {

/// A list may name this many, with its ranges written out and its repeats counted.
inline constexpr std::size_t most_listed_groups = 65536;

struct ListedGroup {
  Address group;
  std::optional<std::uint16_t> port;
  std::optional<Address> source;  ///< Makes the join source-specific.

  /// As a line of a list: "232.1.1.1:5004 198.18.0.1".
  std::string text() const;
  bool operator==(const ListedGroup&) const = default;
  std::strong_ordering operator<=>(const ListedGroup& other) const;
};

/// In the order of the file, without repeats, not empty, and all of one family. A group may come again with
/// another port or another source. Throws `Failure(bad_argument)`, with the line.
std::vector<ListedGroup> parse_group_list(std::string_view text, std::string_view file_name);

/// What one line of a list names. Throws as above.
std::vector<ListedGroup> parse_group_line(std::string_view line);

/// Throws `Failure(bad_argument)` unless `source` can send to `group`.
void require_source_for(const Address& group, const Address& source);

/// In 232.0.0.0/8 or ff3x::/96, where routers forward only to joins that name a source.
bool is_source_specific(const Address& group);

/// One warning for all the source-specific groups that have no source.
std::optional<Finding> source_missing_warning(std::span<const ListedGroup> groups);

/// "239.1.1.1-239.1.1.10, 239.1.2.1 and 40 more": runs of consecutive addresses, at most `most` of them.
std::string ranges_of(std::vector<Address> groups, std::size_t most = 4);

/// "239.1.1.1:5004", or "[ff15::1]:5004".
std::string with_port(const Address& address, std::uint16_t port);

}  // namespace cm
