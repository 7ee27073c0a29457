// The leader's view of the hosts that came: it puts a request to all of them, and takes the answers.
#pragma once

#include "mesh/agent.hpp"
#include "mesh/meeting.hpp"

namespace cm {

class Assembly {
 public:
  using RequestFor = std::function<control::Message(std::uint32_t host)>;

  Assembly(EventLoop& loop, const MeshOptions& options, Directory& directory, Attendance attendance);

  /// Calls `take(host, answer)` for each host that is still there. One that gives no `Answer` within `limit`,
  /// or for which `take` returns false, is dropped. Throws if the loop is interrupted.
  template <class Answer, class Request, class Take>
  void ask(const Request& request, Duration limit, Take take) {
    put(request, limit, [&](std::uint32_t host, control::Message& message) {
      Answer* answer = std::get_if<Answer>(&message);
      return answer != nullptr && take(host, *answer);
    });
  }

  bool is_there(std::uint32_t host) const { return host == directory_.self() || members_[host]; }
  /// About the hosts that never came, and those that were lost.
  const Findings& findings() const { return findings_; }
  /// Tells the members, and gives them a moment to hang up.
  void conclude(Verdict verdict);

 private:
  using Taker = std::function<bool(std::uint32_t host, control::Message&)>;

  void put(const control::Message& request, Duration limit, const Taker& take);
  void put(const RequestFor& request_for, Duration limit, const Taker& take);
  void take_answers(const control::Message& own_request, Duration limit, const Taker& take);
  void lose(std::uint32_t host, const std::string& problem);

  EventLoop& loop_;
  Directory& directory_;
  std::vector<std::unique_ptr<Connection>> members_;
  Findings findings_;
  Agent agent_;
};

}  // namespace cm
