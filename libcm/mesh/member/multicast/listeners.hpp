// What a port learns from its wire: who queries memberships, and which groups arrive without its joining.
#pragma once

#include "inspect/wire_tap.hpp"
#include "mesh/member/multicast/group_site.hpp"

namespace cm {

/// Calls back for each packet of a tap.
class TapReader {
 public:
  using Take = std::function<void(std::span<const std::uint8_t> packet, const Address& destination)>;

  TapReader(const GroupSite& site, std::span<const Address> groups, Take take);
  /// Why there is no tap, as a clause; or empty.
  const std::string& hindrance() const { return hindrance_; }
  void read();

 private:
  Take take_;
  std::optional<WireTap> tap_;
  std::optional<Watch> watch_;
  std::string hindrance_;
};

class QueryListener {
 public:
  explicit QueryListener(const GroupSite& site);
  QuerierFacts facts() const;

 private:
  void take(const MembershipQuery& query);

  const TimePoint began_ = Clock::now();
  QuerierFacts facts_;
  std::optional<TimePoint> last_general_;
  TapReader reader_;
};

}  // namespace cm
