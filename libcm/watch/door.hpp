// A leader's control port. It stays open, so it bounds what a stranger can take: calls, bytes and time.
#pragma once

#include <list>

#include "watch/post.hpp"

namespace cm {

class Door {
 public:
  struct Caller {
    std::unique_ptr<Connection> connection;  ///< Null if it was refused,
    std::string refusal;                     ///< for this reason.
  };

  /// Throws if it cannot listen.
  explicit Door(WatchPost& post);

  /// By host, the latest call since the last time.
  std::map<std::uint32_t, Caller> take_callers() { return std::exchange(callers_, {}); }

 private:
  struct Stranger {
    control::Challenge challenge = Secret::new_challenge();
    std::unique_ptr<Connection> connection;
    bool is_sealed = false;
  };
  using Strangers = std::list<Stranger>;

  void on_call(std::unique_ptr<Stream> stream);
  void on_news(Strangers::iterator stranger);
  void judge(const control::Join& join, std::unique_ptr<Connection> connection);

  WatchPost& post_;
  Strangers strangers_;
  std::map<std::uint32_t, Caller> callers_;
  Acceptor acceptor_;
};

}  // namespace cm
