// A host's own part in `fabcheck watch`: a mesh's member whose ports beat, and are opened again when they
// fail.
#pragma once

#include "mesh/member/member.hpp"
#include "mesh/member/watch/beat_port.hpp"
#include "mesh/member/watch/cm_devices.hpp"

namespace cm {

class WatchMember {
 public:
  /// Opens the ports. `abandoned` says that nobody waits for an answer any more.
  WatchMember(EventLoop& loop, const MeshOptions& options, Directory& directory, std::uint32_t token,
              std::function<bool()> abandoned);

  /// Nothing for a message that is no request, or is beyond this host's own options.
  std::optional<control::Message> answer(const control::Message& request);
  /// Looks after the ports. Call it about once a second, and never while a request is being answered.
  void tend();

 private:
  /// What a port's queues and its peers' addresses depend on.
  struct Wire {
    unsigned interface = 0;
    std::uint32_t mtu = 0;
    std::uint32_t lid = 0;
    bool operator==(const Wire&) const = default;
  };
  struct Care {
    enum class Step { Open, Opening, Joining } step = Step::Open;
    std::optional<BeatPort> beats;
    control::Contact contact;  ///< As it was when the port last opened well,
    Endpoint endpoint;
    TimePoint opened = Clock::now();
    Wire wire;
    bool link_is_up = false;
    std::uint64_t link_downs = 0;
  };

  void begin_beating(std::size_t at);
  void go_on_opening(std::size_t at);
  Wire look_at_wire(std::size_t at);
  void beat();
  control::Described describe();
  bool take_roster(const control::WatchRoster& request);
  std::optional<control::Message> mark(const control::Mark& request);

  EventLoop& loop_;
  const MeshOptions& options_;
  Directory& directory_;
  const std::uint32_t token_;
  std::deque<Care> care_;  ///< By rail. It outlives the member, whose probers point into it.
  CmDevices cm_devices_;
  Member member_;
  MemberRails& rails_ = member_.rails();
  BeatRoster roster_;
  Findings findings_;  ///< As of the last time that no port was being opened.
  std::vector<std::string> unlisted_;
  bool has_changed_ = false;
  TimePoint last_search_ = Clock::now();
  TimePoint next_tick_ = Clock::now();
  Timer ticker_{loop_};
};

}  // namespace cm
