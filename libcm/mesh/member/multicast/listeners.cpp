#include "mesh/member/multicast/listeners.hpp"

#include <fmt/format.h>

#include "inspect/packet_socket.hpp"

namespace cm {

TapReader::TapReader(const GroupSite& site, std::span<const Address> groups, Take take)
    : take_(std::move(take)) {
  const Site& place = site.port().site();
  if (site.is_on(Transport::InfiniBand)) {
    hindrance_ = "on InfiniBand the subnet manager keeps the memberships";
  } else if (place.netdev.empty() || (place.address && place.address->is_loopback())) {
    hindrance_ = "the port has no wire of its own";
  }
  if (!hindrance_.empty()) return;
  try {
    tap_.emplace(place.netdev, site.groups().front().group.family(), groups);
    watch_.emplace(site.loop, tap_->descriptor());
    read();
  } catch (const Failure& failure) {
    hindrance_ = failure.finding().cause == cause::permission_denied
                     ? "it takes CAP_NET_RAW"
                     : fmt::format("no capture could be made ({})", failure.what());
  }
}

void TapReader::read() {
  if (!watch_) return;
  constexpr int most_at_once = 256;
  for (int turn = 0; turn < most_at_once; ++turn) {
    const std::span<const std::uint8_t> packet = tap_->next_packet();
    if (packet.empty()) break;
    take_(packet, Address::from_gid(destination_in(packet)));
  }
  watch_->when_readable([this] { read(); });
}

QueryListener::QueryListener(const GroupSite& site)
    : reader_(site, {}, [this](std::span<const std::uint8_t> packet, const Address& /*destination*/) {
        if (const std::optional<MembershipQuery> query = parse_membership_query(packet)) take(*query);
      }) {}

void QueryListener::take(const MembershipQuery& query) {
  // A switch may ask after one group in the querier's place.
  if (!query.is_general && last_general_) return;
  const bool is_same = query.source.text() == facts_.address;
  if (!is_same) facts_ = {.address = query.source.text()};
  facts_.version = query.version;
  facts_.robustness = query.robustness.value_or(0);
  if (query.interval) facts_.interval_ms = static_cast<std::uint32_t>(*query.interval / 1ms);
  if (!query.is_general) return;
  facts_.response_ms = static_cast<std::uint32_t>(query.response_time / 1ms);
  const TimePoint now = Clock::now();
  // The longest gap counts, since a querier that has just started asks more often.
  if (!query.interval && is_same && last_general_ && now - *last_general_ > 500ms)
    facts_.interval_ms =
        std::max(facts_.interval_ms, static_cast<std::uint32_t>((now - *last_general_) / 1ms));
  last_general_ = now;
}

QuerierFacts QueryListener::facts() const {
  QuerierFacts facts = facts_;
  facts.hindrance = reader_.hindrance();
  facts.listened_ms = static_cast<std::uint32_t>((Clock::now() - began_) / 1ms);
  return facts;
}

}  // namespace cm
