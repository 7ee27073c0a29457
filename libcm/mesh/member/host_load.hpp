// A host's part in --load: it answers the leader's three requests, on all its ports at once.
#pragma once

#include "mesh/member/port_load.hpp"

namespace cm {

class HostLoad {
 public:
  HostLoad(EventLoop& loop, const MeshOptions& options, MemberRails& rails, std::uint32_t token,
           std::function<bool()> abandoned)
      : loop_(loop), options_(options), rails_(rails), token_(token), abandoned_(std::move(abandoned)) {}

  control::LoadOpened open(const control::OpenLoad& terms);
  // Each gives nothing for a request that makes no sense.
  std::optional<control::Message> send(const control::SendLoad& request);
  std::optional<control::Message> count(const control::CountLoad& terms);

  PortLoad& port(std::size_t rail) { return ports_[rail]; }

 private:
  bool allows(const control::SendLoad& request) const;
  void find_paths(const control::SendLoad& request);
  void start_probes(const control::SendLoad& request);
  void await_floods(const control::CountLoad& terms);
  bool lacks_processor(std::size_t rail) const;

  EventLoop& loop_;
  const MeshOptions& options_;
  MemberRails& rails_;
  const std::uint32_t token_;
  std::function<bool()> abandoned_;
  std::deque<PortLoad> ports_;
  std::shared_ptr<std::vector<Histogram>> round_trips_;  ///< By rail. The probers keep a share.
  std::uint32_t pass_ = 0;
  TimePoint pass_began_;
  std::optional<double> idle_before_;
};

}  // namespace cm
