#include "inspect/ethernet.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <linux/dcbnl.h>
#include <linux/ethtool_netlink.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <netlink/genl/ctrl.h>
#include <netlink/genl/genl.h>
#include <netlink/route/link.h>
#include <sys/ioctl.h>

#include <cstring>
#include <functional>
#include <numeric>

#include "device/inventory.hpp"
#include "inspect/netlink.hpp"

namespace cm {
namespace {

using Attributes = std::span<const std::byte>;
using NetlinkMessage = Owned<nl_msg, nlmsg_free>;
using ReplyParser = void (*)(Attributes, EthernetFacts&);

Attributes payload_of(const nlattr* attribute) {
  if (attribute == nullptr) return {};
  return {static_cast<const std::byte*>(nla_data(attribute)), static_cast<std::size_t>(nla_len(attribute))};
}

// Empty if there is no such attribute.
Attributes payload_in(Attributes attributes, int type) {
  return payload_of(nla_find(reinterpret_cast<const nlattr*>(attributes.data()),
                             static_cast<int>(attributes.size()), type));
}

template <class Value>
std::optional<Value> value_of(Attributes payload) {
  if (payload.size() < sizeof(Value)) return std::nullopt;
  Value value;
  std::memcpy(&value, payload.data(), sizeof value);
  return value;
}

void add_counter(EthernetFacts& facts, std::string_view name, Attributes payload, bool is_error) {
  if (const auto value = value_of<std::uint64_t>(payload))
    facts.counters.push_back({.name = name, .value = *value, .is_error = is_error});
}

void parse_link_modes_reply(Attributes attributes, EthernetFacts& facts) {
  const std::uint32_t mbps =
      value_of<std::uint32_t>(payload_in(attributes, ETHTOOL_A_LINKMODES_SPEED)).value_or(0);
  if (mbps != 0 && mbps != static_cast<std::uint32_t>(SPEED_UNKNOWN)) facts.link.rate_gbps = mbps / 1000.0;
}

// A driver that lacks the feature answers with an error, and then nothing is parsed.
void exchange_netlink(nl_sock* netlink, nl_msg* request, int header_length, ReplyParser parse,
                      EthernetFacts& facts) {
  std::function<void(nlmsghdr*)> take = [&](nlmsghdr* reply) {
    parse({reinterpret_cast<const std::byte*>(nlmsg_attrdata(reply, header_length)),
           static_cast<std::size_t>(nlmsg_attrlen(reply, header_length))},
          facts);
  };
  const auto on_reply = [](nl_msg* reply, void* taker) -> int {
    (*static_cast<decltype(take)*>(taker))(nlmsg_hdr(reply));
    return NL_STOP;
  };
  nl_socket_disable_auto_ack(netlink);
  nl_socket_modify_cb(netlink, NL_CB_VALID, NL_CB_CUSTOM, on_reply, &take);
  if (nl_send_auto(netlink, request) >= 0) nl_recvmsgs_default(netlink);
}

void ask_ethtool(const std::string& netdev, EthernetFacts& facts) {
  const Netlink netlink(created(nl_socket_alloc(), "nl_socket_alloc"));
  const int family =
      genl_connect(netlink.get()) == 0 ? genl_ctrl_resolve(netlink.get(), ETHTOOL_GENL_NAME) : -1;
  if (family < 0) return;
  const auto ask = [&](std::uint8_t command, int header_type, std::uint32_t flags, ReplyParser parse) {
    const NetlinkMessage request(created(nlmsg_alloc(), "nlmsg_alloc"));
    genlmsg_put(request.get(), NL_AUTO_PORT, NL_AUTO_SEQ, family, 0, 0, command, ETHTOOL_GENL_VERSION);
    nlattr* header = nla_nest_start(request.get(), header_type | NLA_F_NESTED);
    nla_put_string(request.get(), ETHTOOL_A_HEADER_DEV_NAME, netdev.c_str());
    nla_put_u32(request.get(), ETHTOOL_A_HEADER_FLAGS, flags | ETHTOOL_FLAG_COMPACT_BITSETS);
    nla_nest_end(request.get(), header);
    exchange_netlink(netlink.get(), request.get(), GENL_HDRLEN, parse, facts);
  };
  ask(ETHTOOL_MSG_LINKMODES_GET, ETHTOOL_A_LINKMODES_HEADER, 0, parse_link_modes_reply);
  ask(ETHTOOL_MSG_PAUSE_GET, ETHTOOL_A_PAUSE_HEADER, ETHTOOL_FLAG_STATS, parse_pause_reply);
  ask(ETHTOOL_MSG_FEC_GET, ETHTOOL_A_FEC_HEADER, ETHTOOL_FLAG_STATS, parse_fec_reply);
}

void ask_dcb(const std::string& netdev, EthernetFacts& facts) {
  const NetlinkMessage request(created(nlmsg_alloc_simple(RTM_GETDCB, 0), "nlmsg_alloc_simple"));
  dcbmsg header{.dcb_family = AF_UNSPEC, .cmd = DCB_CMD_IEEE_GET};
  nlmsg_append(request.get(), &header, sizeof header, NLMSG_ALIGNTO);
  nla_put_string(request.get(), DCB_ATTR_IFNAME, netdev.c_str());
  exchange_netlink(open_netlink().get(), request.get(), sizeof header, parse_dcb_reply, facts);
}

// Netlink has no message for this.
void ask_driver(const std::string& netdev, EthernetFacts& facts) {
  ethtool_drvinfo driver{.cmd = ETHTOOL_GDRVINFO};
  ifreq request{};
  netdev.copy(request.ifr_name, sizeof request.ifr_name - 1);
  request.ifr_data = reinterpret_cast<char*>(&driver);
  const Descriptor any(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (ioctl(any.get(), SIOCETHTOOL, &request) != 0) return;
  facts.firmware.assign(driver.fw_version, strnlen(driver.fw_version, sizeof driver.fw_version));
  // By its place on the bus, since /sys/class/net may be another namespace's.
  const std::string slot(driver.bus_info, strnlen(driver.bus_info, sizeof driver.bus_info));
  if (!slot.empty()) read_pcie_link("/sys/bus/pci/devices/" + slot, facts.link);
}

void ask_link(const std::string& netdev, EthernetFacts& facts) {
  rtnl_link* found = nullptr;
  if (rtnl_link_get_kernel(open_netlink().get(), 0, netdev.c_str(), &found) != 0) return;
  const Owned<rtnl_link, rtnl_link_put> link(found);
  char text[64] = "";
  if (nl_addr* address = rtnl_link_get_addr(found); address != nullptr && nl_addr_iszero(address) == 0)
    facts.mac = nl_addr2str(address, text, sizeof text);
  const auto add = [&](std::string_view name, rtnl_link_stat_id_t id, bool is_error) {
    facts.counters.push_back({.name = name, .value = rtnl_link_get_stat(found, id), .is_error = is_error});
  };
  add("rx_crc_errors", RTNL_LINK_RX_CRC_ERR, true);
  add("rx_frame_errors", RTNL_LINK_RX_FRAME_ERR, true);
  add("tx_carrier_errors", RTNL_LINK_TX_CARRIER_ERR, true);
  add("rx_missed_errors", RTNL_LINK_RX_MISSED_ERR, false);
  add("rx_over_errors", RTNL_LINK_RX_OVER_ERR, false);
  if (std::uint32_t changes = 0; rtnl_link_get_carrier_changes(found, &changes) == 0)
    facts.counters.push_back({.name = "carrier_changes", .value = changes});
}

}  // namespace

void parse_pause_reply(Attributes attributes, EthernetFacts& facts) {
  const bool receives = value_of<std::uint8_t>(payload_in(attributes, ETHTOOL_A_PAUSE_RX)) > 0;
  const bool sends = value_of<std::uint8_t>(payload_in(attributes, ETHTOOL_A_PAUSE_TX)) > 0;
  facts.flow_control.pause = receives && sends ? "rx tx" : receives ? "rx" : sends ? "tx" : "off";
  const Attributes counts = payload_in(attributes, ETHTOOL_A_PAUSE_STATS);
  add_counter(facts, "pauses_received", payload_in(counts, ETHTOOL_A_PAUSE_STAT_RX_FRAMES), false);
  add_counter(facts, "pauses_sent", payload_in(counts, ETHTOOL_A_PAUSE_STAT_TX_FRAMES), false);
}

void parse_fec_reply(Attributes attributes, EthernetFacts& facts) {
  // The kernel leaves the attribute out while no code is active.
  const auto active = value_of<std::uint32_t>(payload_in(attributes, ETHTOOL_A_FEC_ACTIVE));
  facts.fec = active == ETHTOOL_LINK_MODE_FEC_RS_BIT      ? "RS"
              : active == ETHTOOL_LINK_MODE_FEC_BASER_BIT ? "BASE-R"
              : active == ETHTOOL_LINK_MODE_FEC_LLRS_BIT  ? "LLRS"
                                                          : "off";
  // Each is an array, with the total first.
  const Attributes counts = payload_in(attributes, ETHTOOL_A_FEC_STATS);
  add_counter(facts, "fec_corrected", payload_in(counts, ETHTOOL_A_FEC_STAT_CORRECTED), false);
  add_counter(facts, "fec_uncorrectable", payload_in(counts, ETHTOOL_A_FEC_STAT_UNCORR), true);
}

void parse_dcb_reply(Attributes attributes, EthernetFacts& facts) {
  const Attributes ieee = payload_in(attributes, DCB_ATTR_IEEE);
  const auto pfc = value_of<ieee_pfc>(payload_in(ieee, DCB_ATTR_IEEE_PFC));
  if (!pfc) return;
  std::vector<unsigned> priorities;
  for (unsigned priority = 0; priority < IEEE_8021QAZ_MAX_TCS; ++priority) {
    if ((pfc->pfc_en >> priority & 1U) != 0) priorities.push_back(priority);
  }
  facts.flow_control.pfc = priorities.empty() ? "off" : fmt::format("{}", fmt::join(priorities, ","));
  const auto sum = [](const auto& counts) {
    return std::accumulate(std::begin(counts), std::end(counts), std::uint64_t{});
  };
  facts.counters.push_back(
      {.name = "pfc_pauses_received", .value = sum(pfc->indications), .is_error = false});
  facts.counters.push_back({.name = "pfc_pauses_sent", .value = sum(pfc->requests), .is_error = false});

  // An adapter trusts DSCP while it has an entry that maps one.
  facts.flow_control.trust = "pcp";
  const Attributes table = payload_in(ieee, DCB_ATTR_IEEE_APP_TABLE);
  int left = static_cast<int>(table.size());
  for (const auto* entry = reinterpret_cast<const nlattr*>(table.data()); nla_ok(entry, left) != 0;
       entry = nla_next(entry, &left)) {
    const auto mapping = value_of<dcb_app>(payload_of(entry));
    if (mapping && mapping->selector == IEEE_8021QAZ_APP_SEL_DSCP) facts.flow_control.trust = "dscp";
  }
}

EthernetFacts read_ethernet(const std::string& netdev) {
  EthernetFacts facts;
  try {
    for (const auto ask : {ask_link, ask_driver, ask_ethtool, ask_dcb}) ask(netdev, facts);
  } catch (const Failure&) {
    // Without a netlink socket there is only less to tell.
  }
  return facts;
}

}  // namespace cm
