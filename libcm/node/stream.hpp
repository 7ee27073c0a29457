// TCP, for set-up records and the mesh's control channel. No handler runs after its object is destroyed.
#pragma once

#include <string>

#include "core/address.hpp"
#include "node/event_loop.hpp"

namespace cm {

class Stream {
 public:
  /// `error_number` is 0 on success, and ECONNRESET when the peer has closed.
  using Done = std::function<void(int error_number)>;
  using Received = std::function<void(int error_number, std::string bytes)>;

  explicit Stream(EventLoop& loop);
  ~Stream();

  void connect(const std::optional<Address>& source, const Address& peer, std::uint16_t port, Done done);
  /// Exactly `count` bytes. Memory grows with what arrives, not with `count`.
  void read(std::size_t count, Received received);
  /// Queues `bytes`. A write that fails shows as a failed read.
  void write(std::shared_ptr<const std::string> bytes);
  void write(std::string bytes) { write(std::make_shared<const std::string>(std::move(bytes))); }
  bool is_flushed() const;
  /// Whether the kernel is sending again what the peer's kernel has not acknowledged. A peer that only stands
  /// still does not cause that.
  bool is_retransmitting() const;
  /// Tells the peer that nothing more will be written. The queue must be flushed.
  void finish_writing();

  /// Known once it is connected.
  const Address& local_address() const;
  const Address& remote_address() const;

 private:
  friend class Acceptor;
  struct State;
  std::unique_ptr<State> state_;
};

class Acceptor {
 public:
  using Accepted = std::function<void(std::unique_ptr<Stream>)>;

  /// With no `address`, listens on IPv4 and IPv6. Port 0 takes a free one. Throws if it cannot listen.
  Acceptor(EventLoop& loop, const std::optional<Address>& address, std::uint16_t port, Accepted accepted);
  ~Acceptor();
  std::uint16_t port() const;

 private:
  void accept_next();
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace cm
