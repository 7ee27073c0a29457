#include "mesh/member/path_book.hpp"

#include "inspect/sa_records.hpp"

namespace cm {
namespace {

// Every port asks the one manager at the same time.
constexpr std::size_t most_path_queries = 4;
// Well within the time that the leader gives a pass.
constexpr Duration longest_asking = 30s;

}  // namespace

PathBook::PathBook(EventLoop& loop, const LocalPort& port, PeerBook& peers, Duration timeout)
    : port_(port), peers_(peers), timeout_(timeout), finder_(loop) {}

// The manager hears of a class only from a connection between two IPv4 addresses, and so only under cma.
PathBook::Key PathBook::key_of(std::uint32_t peer, std::uint8_t tos) const {
  const Site& site = port_.site();
  const bool has_classes = !site.by_lid && site.address && site.address->family() == Address::Family::Ipv4;
  return {peer, has_classes ? tos : 0};
}

void PathBook::ask(const IndexSet& peers, std::uint8_t tos) {
  deadline_ = Clock::now() + longest_asking;
  peers.for_each([&](std::uint32_t peer) {
    if (find(peer, tos) == nullptr && peers_.find(peer) != nullptr) waiting_.push_back(key_of(peer, tos));
  });
  ask_next();
}

const PathBook::Entry* PathBook::find(std::uint32_t peer, std::uint8_t tos) const {
  const auto found = entries_.find(key_of(peer, tos));
  return found != entries_.end() ? &found->second : nullptr;
}

PathQuestion PathBook::question_for(Key key) const {
  const auto [position, tos] = key;
  const Peer& peer = *peers_.find(position);
  if (tos != 0 && peer.address)
    return {.source = *port_.site().address, .destination = *peer.address, .tos = tos, .timeout = timeout_};
  return {.source = Address::infiniband(port_.facts().gid->gid),
          .destination = Address::infiniband(peer.datagram.gid),
          .pkey = port_.facts().pkey.value_or(Pkey{}).as_full_member(),
          .timeout = timeout_};
}

void PathBook::ask_next() {
  for (; !waiting_.empty() && queries_.size() < most_path_queries; waiting_.pop_back()) {
    const Key key = waiting_.back();
    if (Clock::now() > deadline_) {
      note(key, {});
      continue;
    }
    queries_[key] = finder_.find(question_for(key), [this, key](const PathAnswer& answer) {
      note(key, answer);
      queries_.erase(key);
      ask_next();
    });
  }
}

void PathBook::note(Key key, const PathAnswer& answer) {
  std::uint8_t& sl = latest_sl_[key.second];
  if (answer.was_found()) sl = answer.path.sl;
  entries_[key] = {answer.was_found(), sl, rate_of_code(answer.rate_code)};
}

}  // namespace cm
