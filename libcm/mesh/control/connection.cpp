#include "mesh/control/connection.hpp"

#include "core/bytes.hpp"

namespace cm {
namespace {

constexpr std::size_t length_size = sizeof(std::uint32_t);
constexpr std::uint32_t largest_first_message = 4096;
constexpr std::uint32_t largest_message = 32 << 20;
constexpr std::size_t most_unread = 4;
// Silence is counted in ticks, so that a stall of this process is not taken for the peer's.
constexpr Duration tick_time = 1s;

std::int64_t ticks_in(Duration time) {
  return time / tick_time + 1;
}

}  // namespace

Connection::Frame Connection::frame_of(control::Message message) {
  std::string bytes = std::string(length_size, '\0') + control::encode(std::move(message));
  store(bytes.data(), static_cast<std::uint32_t>(bytes.size() - length_size));
  return std::make_shared<const std::string>(std::move(bytes));
}

Connection::Connection(EventLoop& loop, std::unique_ptr<Stream> stream, Duration patience, Callback on_news)
    : stream_(std::move(stream)),
      remote_(stream_->remote_address()),
      on_news_(std::move(on_news)),
      timer_(loop),
      patience_ticks_(ticks_in(patience)) {
  read_frame();
  timer_.start(Clock::now() + tick_time, [this] { tick(); });
}

void Connection::admit(Duration patience) {
  admitted_ = true;
  patience_ticks_ = ticks_in(std::max(patience, 3 * tick_time));
  on_news_ = nullptr;
}

void Connection::send(Frame frame) {
  if (!stream_) return;
  if (!seal_) return stream_->write(std::move(frame));
  std::string sealed = *frame + seal_->tag_to_send(std::string_view(*frame).substr(length_size));
  store(sealed.data(), static_cast<std::uint32_t>(sealed.size() - length_size));
  stream_->write(std::move(sealed));
}

Duration Connection::silence() const {
  return silent_ticks_ * tick_time;
}

std::optional<control::Message> Connection::take() {
  if (arrived_.empty()) return std::nullopt;
  std::optional<control::Message> message = std::move(arrived_.front());
  arrived_.pop_front();
  return message;
}

void Connection::read_frame() {
  stream_->read(length_size, [this](int error_number, const std::string& bytes) {
    if (error_number != 0) return break_off("closed the connection");
    const auto length = load<std::uint32_t>(bytes.data());
    if (length == 0 || length > (admitted_ ? largest_message : largest_first_message))
      return break_off("sent garbage");
    stream_->read(length, [this](int body_error, const std::string& text) {
      body_error != 0 ? break_off("closed the connection") : on_frame(text);
    });
  });
}

void Connection::on_frame(std::string_view text) {
  if (seal_) {
    const std::string_view tag = text.substr(text.size() - std::min(text.size(), FrameSeal::tag_size));
    text.remove_suffix(tag.size());
    if (!seal_->accepts(text, tag)) return break_off("does not have this host's secret");
  }
  std::optional<control::Message> message = control::decode(text);
  if (!message || arrived_.size() == most_unread) return break_off("sent garbage");
  read_frame();
  if (admitted_) silent_ticks_ = 0;
  if (std::holds_alternative<control::Heartbeat>(*message)) return;
  arrived_.push_back(std::move(*message));
  if (const Callback notify = on_news_) notify();
}

void Connection::tick() {
  static const Frame heartbeat = frame_of(control::Heartbeat{});
  if (++silent_ticks_ > patience_ticks_) return break_off("fell silent");
  if (admitted_ && stream_->is_flushed()) send(heartbeat);
  timer_.start(Clock::now() + tick_time, [this] { tick(); });
}

void Connection::drop(std::string problem) {
  if (!is_broken()) problem_ = std::move(problem);
  stream_.reset();
  timer_.cancel();
}

void Connection::break_off(std::string problem) {
  drop(std::move(problem));
  if (const Callback notify = on_news_) notify();
}

}  // namespace cm
