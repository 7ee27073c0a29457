// The datapath that a ready node offers. Each call moves a batch; none allocates.
#pragma once

#include <span>

#include "core/failure.hpp"
#include "node/config.hpp"

namespace cm {

struct Message {
  const std::byte* data;
  /// As sent. Only the first `Channel::buffer_size()` bytes can be read.
  std::uint32_t size;
  /// For `Channel::origin`.
  std::uint32_t position;
};

struct Origin {
  QueueAddress sender;
  Gid group;  ///< Zero unless it was multicast.
  std::uint8_t tos = 0;
  std::uint8_t hop_limit = 0;    ///< What was left of it; 0 if that is not known.
  std::uint16_t group_port = 0;  ///< Under `ip`, the UDP port of `group`.
};

/// Buffers to fill before `Channel::send`.
struct SendBuffers {
  std::byte* first = nullptr;
  std::size_t stride = 0;
  std::uint32_t count = 0;
};

struct SendCounts {
  std::uint64_t posted = 0;
  std::uint64_t confirmed = 0;
  std::uint64_t failed = 0;

  std::uint64_t outstanding() const { return posted - confirmed - failed; }
};

/// A group's is its position in `NodeConfig::groups`, and a client's server is 0.
using Destination = std::uint32_t;

class Channel {
 public:
  virtual ~Channel() = default;

  /// Up to `most` free buffers for messages of `size` bytes. None while the queue is full.
  virtual SendBuffers reserve(std::uint32_t most, std::uint32_t size) = 0;
  /// Sends the first `count` of the buffers last reserved.
  virtual void send(std::uint32_t count, std::uint32_t size, Destination destination) = 0;
  /// Collects the outcome of earlier sends.
  virtual void confirm() = 0;
  /// Asking again for the same place gives the same answer. Throws if it cannot be reached.
  virtual Destination destination_for(const QueueAddress& address, std::optional<std::uint8_t> tos) = 0;
  /// Nothing except on InfiniBand, or while the destination is not set.
  virtual std::optional<Marking> marking(Destination /*destination*/) const { return std::nullopt; }

  /// What has arrived. It stays valid until the next call.
  virtual std::span<const Message> receive() = 0;
  virtual Origin origin(const Message& message) const = 0;
  /// When the kernel took it in, however late it is read. Only under `ip`, with
  /// `QueueOptions::times_arrivals`.
  virtual std::optional<TimePoint> arrival_of(const Message& /*message*/) const { return std::nullopt; }
  /// Whether the receive queue may have been full just before the last batch, or since it.
  virtual bool overflowed() = 0;
  /// The device's clock at the last receive, under `Features::timestamps`.
  virtual std::uint64_t last_timestamp() const { return 0; }

  /// Becomes readable after `arm`, when there is something to receive or confirm.
  virtual int descriptor() const = 0;
  /// False if the descriptor cannot tell of sends, so that the caller must look again soon.
  virtual bool arm(bool for_sends) = 0;
  /// Call when the descriptor was readable.
  virtual void woken() = 0;

  std::uint32_t buffer_size() const { return buffer_size_; }
  /// How many receives a QP keeps posted.
  std::uint32_t receive_depth() const { return receive_depth_; }
  const SendCounts& sends() const { return sends_; }
  /// Why the last failed send failed.
  const std::optional<Finding>& send_problem() const { return send_problem_; }
  /// Set when the queue has stopped working, until the node repairs it.
  const std::optional<Finding>& fault() const { return fault_; }

 protected:
  std::uint32_t buffer_size_ = 0;
  std::uint32_t receive_depth_ = 0;
  SendCounts sends_;
  std::optional<Finding> send_problem_;
  std::optional<Finding> fault_;
};

}  // namespace cm
