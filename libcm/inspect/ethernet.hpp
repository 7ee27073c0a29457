// What the kernel tells any user of an Ethernet interface: its speed, its flow control and its counters.
#pragma once

#include "core/result.hpp"
#include "inspect/link_counters.hpp"

namespace cm {

/// What its driver does not tell is empty.
struct EthernetFacts {
  LinkSpeed link;
  std::string mac;
  std::string firmware;
  std::string fec;
  FlowControl flow_control;
  LinkCounters counters;
};

EthernetFacts read_ethernet(const std::string& netdev);

// The parsers of the kernel's replies. Each takes the attributes of one message.
void parse_pause_reply(std::span<const std::byte> attributes, EthernetFacts& facts);
void parse_fec_reply(std::span<const std::byte> attributes, EthernetFacts& facts);
void parse_dcb_reply(std::span<const std::byte> attributes, EthernetFacts& facts);

}  // namespace cm
