#include "core/expected_mtu.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/cause.hpp"
#include "core/mtu.hpp"

namespace cm {

void check_expected_rdma_mtu(std::optional<std::uint32_t> expected) {
  if (expected <= largest_rdma_mtu) return;
  fail(error(cause::bad_argument,
             fmt::format("No port can have the expected MTU of {}: an RDMA MTU is at most {}.", *expected,
                         largest_rdma_mtu),
             fmt::format("Expect {0}. On RoCE, an interface with an MTU of {1} or more gives {0}.",
                         largest_rdma_mtu, largest_rdma_mtu + roce_overhead)));
}

std::string advice_to_carry(std::uint32_t expected, std::uint32_t carried, Transport transport,
                            Address::Family family) {
  if (transport == Transport::InfiniBand) return advice_for(cause::mtu_below_expected, transport);
  const auto raise_to = [](std::uint32_t mtu) {
    return fmt::format("Raise the MTU of the interface and its switch port to at least {}.", mtu);
  };
  if (transport == Transport::Ip) {
    const std::uint32_t headers = udp_overhead(family);
    if (expected > carried + headers || expected <= headers) return raise_to(expected + headers);
    return fmt::format("{} If you meant an interface MTU of {}, expect {}: the headers take {} bytes.",
                       raise_to(expected + headers), expected, expected - headers, headers);
  }
  const std::uint32_t next = std::bit_ceil(std::clamp(expected, mtu_bytes(1), largest_rdma_mtu));
  if (next == expected) return raise_to(next + roce_overhead);
  return fmt::format("An RDMA MTU is a power of two, so {} takes {}. {}", expected, next,
                     raise_to(next + roce_overhead));
}

}  // namespace cm
