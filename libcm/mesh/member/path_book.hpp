// What the subnet manager says of the paths from one InfiniBand port. Probes must go on the service level
// that applications get, and only a path's rate shows a slow link between switches.
#pragma once

#include "mesh/member/local_port.hpp"
#include "mesh/member/peers.hpp"
#include "provider/path_finder.hpp"

namespace cm {

class PathBook {
 public:
  struct Entry {
    bool was_found = false;
    std::uint8_t sl = 0;  ///< If it was not found, that of the port's other paths.
    std::optional<double> rate_gbps;
  };

  /// The port must be on InfiniBand, and open.
  PathBook(EventLoop& loop, const LocalPort& port, PeerBook& peers, Duration timeout);

  /// Starts to ask for those paths that it has not asked for yet.
  void ask(const IndexSet& peers, std::uint8_t tos);
  bool is_busy() const { return !queries_.empty(); }
  /// Null until the answer is there.
  const Entry* find(std::uint32_t peer, std::uint8_t tos) const;

 private:
  using Key = std::pair<std::uint32_t, std::uint8_t>;  ///< A peer and a class.

  Key key_of(std::uint32_t peer, std::uint8_t tos) const;
  PathQuestion question_for(Key key) const;
  void ask_next();
  void note(Key key, const PathAnswer& answer);

  const LocalPort& port_;
  PeerBook& peers_;
  const Duration timeout_;
  PathFinder finder_;
  std::map<Key, Entry> entries_;
  std::vector<Key> waiting_;
  std::map<Key, std::unique_ptr<PathFinder::Query>> queries_;
  std::map<std::uint8_t, std::uint8_t> latest_sl_;  ///< By class.
  TimePoint deadline_;
};

}  // namespace cm
