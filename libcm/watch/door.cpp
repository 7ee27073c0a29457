#include "watch/door.hpp"

namespace cm {
namespace {

constexpr std::size_t most_strangers = 256;
// A host that only stands still keeps its connection, which then shows when it dies or is cut off.
constexpr Duration longest_stall = 5min;

// A name may stand for other addresses here than it does on the callers.
std::optional<Address> own_control_address(const Directory& directory) {
  const Host& own = directory[directory.self()];
  const std::optional<Address> address = Address::parse(own.control.empty() ? own.name : own.control);
  return address && (address->is_loopback() || find_interface(*address)) ? address : std::nullopt;
}

}  // namespace

Door::Door(WatchPost& post)
    : post_(post),
      acceptor_(post.loop, own_control_address(post.directory), post.options().port,
                [this](std::unique_ptr<Stream> stream) { on_call(std::move(stream)); }) {
  for (std::uint32_t host = 0; host < post.directory.size(); ++host) post.directory.look_up(host);
}

void Door::on_call(std::unique_ptr<Stream> stream) {
  if (strangers_.size() >= post_.directory.size() + most_strangers) strangers_.pop_front();
  const auto stranger = strangers_.emplace(strangers_.end());
  stranger->connection = std::make_unique<Connection>(post_.loop, std::move(stream), post_.options().timeout,
                                                      [this, stranger] { on_news(stranger); });
  stranger->connection->send(stranger->challenge);
}

void Door::on_news(Strangers::iterator stranger) {
  const std::optional<control::Message> message = stranger->connection->take();
  if (const auto* challenge = message ? std::get_if<control::Challenge>(&*message) : nullptr;
      challenge != nullptr && !std::exchange(stranger->is_sealed, true)) {
    stranger->connection->seal(post_.setup.secret.seal_for(stranger->challenge, *challenge, true));
    // Sealed, so that a caller with another secret learns that from its own check.
    return stranger->connection->send(control::Heartbeat{});
  }
  if (const auto* join = message ? std::get_if<control::Join>(&*message) : nullptr;
      join != nullptr && stranger->is_sealed)
    judge(*join, std::move(stranger->connection));
  strangers_.erase(stranger);
}

void Door::judge(const control::Join& join, std::unique_ptr<Connection> connection) {
  const std::optional<std::uint32_t> host = post_.directory.find(join.host);
  control::Welcome answer = post_.terms.judge(join, host, connection->remote_address());
  if (host == post_.directory.self()) answer.refusal = "the leader is that host itself";
  connection->send(answer);
  if (!host || host == post_.directory.self()) return;
  // A host that has been restarted calls while its old connection still seems open, so the later one wins.
  if (answer.refusal.empty()) {
    connection->admit(longest_stall);
    callers_[*host] = {std::move(connection)};
  } else {
    callers_.try_emplace(*host, Caller{nullptr, answer.refusal});
  }
}

}  // namespace cm
