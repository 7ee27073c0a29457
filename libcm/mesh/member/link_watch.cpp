#include "mesh/member/link_watch.hpp"

#include <algorithm>

#include "diagnosis/links.hpp"

namespace cm {

LinkWatch::LinkWatch(Port port, const std::string& netdev, const HostEvidence& host)
    : port_(std::move(port)) {
  if (port_.transport != Transport::InfiniBand && !netdev.empty()) {
    for (const std::string& name : host.netdevs_under(netdev)) {
      const Netdev* known = host.find_netdev(name);
      if (known == nullptr || known->lower.empty()) cabled_.push_back(name);
    }
  }
  if (!cabled_.empty()) {
    ethernet_ = read_ethernet(cabled_.front());
    // A bond has the sum of its members that are up. Verbs can only round that to one of InfiniBand's rates.
    const std::optional<double> rate =
        (netdev == cabled_.front() ? ethernet_ : read_ethernet(netdev)).link.rate_gbps;
    if (rate && rate != port_.link.rate_gbps)
      port_.link = {.rate_gbps = rate, .pcie_gts = port_.link.pcie_gts, .pcie_width = port_.link.pcie_width};
    if (!port_.link.pcie_gts)
      std::tie(port_.link.pcie_gts, port_.link.pcie_width) =
          std::tie(ethernet_.link.pcie_gts, ethernet_.link.pcie_width);
  }
  at_start_ = read_counters();
}

void LinkWatch::describe(Endpoint& endpoint) const {
  endpoint.mac = ethernet_.mac;
  endpoint.fec = ethernet_.fec;
  endpoint.flow_control = ethernet_.flow_control;
  if (endpoint.firmware.empty()) endpoint.firmware = ethernet_.firmware;
}

LinkCounters LinkWatch::read_counters() const {
  LinkCounters counters = port_.sysfs.empty() ? LinkCounters() : read_link_counters(port_);
  for (const std::string& netdev : cabled_) {
    for (const LinkCounter& counter : read_ethernet(netdev).counters) {
      const auto known = std::ranges::find(counters, counter.name, &LinkCounter::name);
      known == counters.end() ? counters.push_back(counter) : void(known->value += counter.value);
    }
  }
  return counters;
}

Counters LinkWatch::rises() const {
  Counters rises;
  for (const LinkCounter& counter : read_counters()) {
    const auto earlier = std::ranges::find(at_start_, counter.name, &LinkCounter::name);
    if (earlier != at_start_.end() && counter.rise_since(*earlier) > 0)
      rises.emplace(counter.name, counter.rise_since(*earlier));
  }
  return rises;
}

std::optional<Finding> LinkWatch::errors() const {
  return judge_link_counters(port_, at_start_, read_counters());
}

LinkWatch::Stretch LinkWatch::end_stretch() {
  const LinkCounters before = std::exchange(at_start_, read_counters());
  Stretch stretch{judge_link_counters(port_, before, at_start_)};
  for (const LinkCounter& counter : at_start_) {
    const auto earlier = std::ranges::find(before, counter.name, &LinkCounter::name);
    if (earlier != before.end() && (counter.name == "carrier_changes" || counter.name == "link_downed"))
      stretch.link_downs += counter.rise_since(*earlier);
  }
  return stretch;
}

}  // namespace cm
