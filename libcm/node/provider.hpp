// What a provider implements: one backend for each node, which performs the state machine's actions.
#pragma once

#include "node/channel.hpp"
#include "node/machine.hpp"

namespace cm {

/// A step either throws `Failure` or, now or later, reports one event.
class Backend {
 public:
  using Observer = std::function<void(Event)>;

  virtual ~Backend() = default;

  /// `config` must outlive the backend.
  void attach(const NodeConfig& config, Observer observer) {
    config_ = &config;
    observer_ = std::move(observer);
  }

  virtual void bind() = 0;
  virtual void resolve_address() = 0;
  virtual void resolve_route() { report_done(); }
  /// Reports no event.
  virtual PathFacts inspect() = 0;
  virtual void create_queue() = 0;
  virtual void repair_queue() = 0;
  /// Leaves first, if it has joined before.
  virtual void join() = 0;
  virtual void connect() = 0;
  virtual void accept() = 0;
  /// Waits until the peer no longer needs this end.
  virtual void drain() { report_done(); }
  /// These two report no event, and do not throw. After `release` a client's backend can bind again.
  virtual void reject() = 0;
  virtual void release() = 0;

  /// Null while there is no queue.
  virtual Channel* channel() = 0;

 protected:
  const NodeConfig& config() const { return *config_; }
  void report(Event::Kind kind, Finding finding = {}) const {
    if (observer_) observer_({kind, std::move(finding)});
  }
  void report_done() const { report(Event::Kind::StepDone); }

  /// Runs `step` from a handler, where there is no node to catch what it throws.
  template <class Step>
  void attempt(Step step) const {
    if (config_ == nullptr) return;  // A request that is held with no node, and whose client has given up.
    try {
      step();
    } catch (const Failure& failure) {
      report(Event::Kind::Failure, failure.finding());
    }
  }

 private:
  const NodeConfig* config_ = nullptr;
  Observer observer_;
};

/// A client's call. Dropping it refuses the client.
struct Request {
  std::unique_ptr<Backend> backend;
  std::optional<Hello> hello;
  std::optional<Address> from;
  Gid gid;  ///< Where the backend will send, if the client named that itself; else zero.
};

class Listener {
 public:
  struct Observer {
    std::function<void(Request)> request;
    std::function<void(Finding)> failure;
  };

  virtual ~Listener() = default;
  virtual std::uint16_t port() const = 0;
};

/// It must outlive its backends and listeners.
class Provider {
 public:
  virtual ~Provider() = default;

  virtual std::string_view name() const = 0;
  /// Throws `unsupported` for a role or an option that it cannot serve.
  virtual std::unique_ptr<Backend> create_backend(const NodeConfig& config) = 0;
  virtual std::unique_ptr<Listener> listen(const NodeConfig& config, Listener::Observer observer) = 0;
};

}  // namespace cm
