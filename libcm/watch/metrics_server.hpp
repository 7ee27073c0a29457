// Serves /metrics from a thread of its own, so that no client can delay a beat.
#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "core/address.hpp"
#include "core/time.hpp"

struct MHD_Daemon;
struct MHD_Response;

namespace cm {

class MetricsServer {
 public:
  /// Throws if it cannot listen.
  MetricsServer(const Address& address, std::uint16_t port);

  /// What each request gets from now on.
  void publish(const std::string& text);
  /// The library limits only silence, and a client may send or read a byte at a time. Call it now and then.
  void end_slow_clients();

 private:
  struct Callbacks;

  std::mutex mutex_;
  std::shared_ptr<MHD_Response> page_;
  std::map<int, TimePoint> clients_;  ///< By socket, since when.
  std::unique_ptr<MHD_Daemon, void (*)(MHD_Daemon*)> daemon_;
};

}  // namespace cm
