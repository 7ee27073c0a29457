// Asks an InfiniBand subnet administrator for paths. It goes through the connection manager, and so needs no
// privilege, and for two GIDs no IPoIB.
#pragma once

#include <map>

#include "provider/cm_channel.hpp"

namespace cm {

struct PathQuestion {
  Address source;  ///< Both are GIDs, or both IPoIB addresses.
  Address destination;
  Pkey pkey;                        ///< For GIDs. An IPoIB address has a partition of its own.
  std::optional<std::uint8_t> tos;  ///< For IPv4: the QoS class, by which the manager may choose the SL.
  Duration timeout = 1s;
};

struct PathAnswer {
  enum class State {
    Found,
    Refused,  ///< There is no such path, or the manager's host answers for a manager that has gone.
    Silent,
    NotAsked,  ///< This host could not ask.
  };
  State state = State::NotAsked;
  SubnetPath path;             ///< If it was found.
  std::string problem;         ///< If not, a clause that says why.
  std::uint8_t rate_code = 0;  ///< Of the path's slowest link, as in `enum ibv_rate`.

  bool was_found() const { return state == State::Found; }
};

class PathFinder {
 public:
  using Answered = std::function<void(const PathAnswer&)>;

  /// Dropping it withdraws the question. It must not outlive its finder.
  class Query {
   public:
    Query(PathFinder& finder, const PathQuestion& question, Answered answered);

   private:
    void ask();
    void on_event(const CmEvent& event);
    void give_up();
    void finish(PathAnswer answer);
    int timeout_ms() const;

    PathFinder& finder_;
    PathQuestion question_;
    Answered answered_;
    std::optional<CmId> id_;
    bool reached_manager_ = false;  ///< The addresses are resolved, so any silence is the manager's.
    Timer timer_;
  };

  explicit PathFinder(EventLoop& loop) : loop_(loop) {}

  /// Calls `answered` once, from the loop, within the timeout. That may drop the query. After a silence,
  /// questions from the same source get that answer at once for a while, so that a thousand do not each wait.
  [[nodiscard]] std::unique_ptr<Query> find(const PathQuestion& question, Answered answered);

  /// `find` for a caller outside the loop's handlers: it runs the loop until the answer is there.
  PathAnswer await(const PathQuestion& question);

 private:
  EventLoop& loop_;
  std::optional<CmChannel> channel_;  ///< Opened by the first question.
  std::map<Gid, TimePoint> silent_until_;
};

}  // namespace cm
