// Datagrams with no header of ours: a stock peer's, ours that are too short for one, or someone else's.
#pragma once

#include "traffic/task.hpp"

namespace cm {

/// Which of them count towards the test.
enum class Unmarked {
  None,
  OfTheSize,  ///< On a group, where the size is all that tells a stock sender from garbage.
  UpToTheSize,
};

class Strangers {
 public:
  struct Source {
    Origin origin;
    std::uint64_t counted = 0;
    std::uint64_t damaged = 0;  ///< With our magic, but a bad check word.
    std::uint64_t ignored = 0;
    std::uint32_t ignored_size = 0;  ///< The largest.
  };
  using Key = std::pair<QueueAddress, Gid>;

  /// The entry for `origin`. Past a bound on their number, new sources share one.
  Source& operator[](const Origin& origin) {
    const Key key(origin.sender, origin.group);
    const bool has_room = sources_.size() < most_sources || sources_.contains(key);
    return sources_.try_emplace(has_room ? key : Key(), Source{origin}).first->second;
  }
  const std::map<Key, Source>& sources() const { return sources_; }

 private:
  static constexpr std::size_t most_sources = 1 << 16;
  std::map<Key, Source> sources_;
};

}  // namespace cm
