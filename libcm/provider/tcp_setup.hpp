// What the scm and ip providers share: calling a server over TCP, and taking calls.
#pragma once

#include <list>

#include "node/provider.hpp"
#include "node/stream.hpp"

namespace cm {

/// A `Setback` for a server that may yet come, else a `Failure`.
Event dial_failed(int error_number, const NodeConfig& config);

/// For a peer that closed, or sent something else, in the middle of set-up.
Finding setup_broke_off(const Stream& stream);

/// Reads the first `opening_size` bytes of each call. A caller that stalls is dropped, and stops nobody else.
class TcpListener final : public Listener {
 public:
  /// Returns nothing for bytes that are not a client's.
  using Opener = std::function<std::optional<Request>(std::unique_ptr<Stream>, std::string_view opening)>;

  TcpListener(EventLoop& loop, const NodeConfig& config, std::size_t opening_size, Opener opener,
              Observer observer);
  std::uint16_t port() const override { return acceptor_.port(); }

 private:
  struct Caller {
    explicit Caller(EventLoop& loop) : deadline(loop) {}
    std::unique_ptr<Stream> stream;
    Timer deadline;
  };
  void on_call(std::unique_ptr<Stream> stream);

  EventLoop& loop_;
  Duration timeout_;
  std::size_t opening_size_;
  Opener opener_;
  Observer observer_;
  std::list<Caller> callers_;
  Acceptor acceptor_;
};

}  // namespace cm
