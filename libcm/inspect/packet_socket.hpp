// A packet socket that takes what a filter in the kernel lets through, from the IP header on.
#pragma once

#include <linux/filter.h>

#include "core/address.hpp"
#include "core/owned.hpp"

namespace cm {

/// On every interface if `interface_index` is 0. Throws `permission_denied` without CAP_NET_RAW.
Descriptor open_packet_socket(Address::Family family, int interface_index, std::span<sock_filter> filter);

/// False, with errno set, if the kernel refuses it.
bool attach_filter(const Descriptor& socket, std::span<sock_filter> filter);

/// The step of a filter that loads the last four bytes of the destination.
sock_filter load_destination(Address::Family family);

/// Zero if the packet is shorter than an IP header.
Gid destination_in(std::span<const std::uint8_t> packet);

}  // namespace cm
