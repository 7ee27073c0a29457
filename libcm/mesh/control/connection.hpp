// One control connection: framed messages, bounded in size and number, and heartbeats that show it is alive.
#pragma once

#include <deque>

#include "mesh/control/messages.hpp"
#include "node/stream.hpp"

namespace cm {

/// Proves that each frame comes from the peer, whole and in its order.
class FrameSeal {
 public:
  static constexpr std::size_t tag_size = 32;

  virtual ~FrameSeal() = default;
  virtual std::string tag_to_send(std::string_view text) = 0;
  virtual bool accepts(std::string_view text, std::string_view tag) = 0;
};

class Connection {
 public:
  using Frame = std::shared_ptr<const std::string>;
  static Frame frame_of(control::Message message);

  /// It breaks if no message comes within `patience`. `on_news` is called for a message and for a break, and
  /// may destroy it.
  Connection(EventLoop& loop, std::unique_ptr<Stream> stream, Duration patience, Callback on_news = {});

  /// For a peer that is known to be of this run: allows large messages, and starts the heartbeats.
  void admit(Duration patience);

  /// From now on each frame ends with a tag. Call it from `on_news`, before the next frame is read.
  void seal(std::unique_ptr<FrameSeal> seal) { seal_ = std::move(seal); }

  void send(Frame frame);
  void send(control::Message message) { send(frame_of(std::move(message))); }
  bool has_news() const { return !arrived_.empty() || is_broken(); }
  /// What arrived before a break can still be taken.
  std::optional<control::Message> take();

  bool is_broken() const { return !problem_.empty(); }
  /// As "closed the connection".
  const std::string& problem() const { return problem_; }
  /// For how long no frame has come, while this process ran.
  Duration silence() const;
  /// Whether the peer's kernel does not answer either.
  bool is_unanswered() const { return stream_ && stream_->is_retransmitting(); }
  void drop(std::string problem);
  const Address& remote_address() const { return remote_; }

 private:
  void read_frame();
  void on_frame(std::string_view text);
  void tick();
  void break_off(std::string problem);

  std::unique_ptr<Stream> stream_;
  const Address remote_;
  std::unique_ptr<FrameSeal> seal_;
  Callback on_news_;
  Timer timer_;
  std::int64_t patience_ticks_;
  std::int64_t silent_ticks_ = 0;
  bool admitted_ = false;
  std::deque<control::Message> arrived_;
  std::string problem_;
};

}  // namespace cm
