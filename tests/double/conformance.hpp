// The conformance tests run on the double and on one host with a soft device, which must agree.
// RDMA_TEST_ADDRESS is an IPv4 address of the device.
#pragma once

#include <cstdlib>

#include "test_endpoint.hpp"

namespace verbs_double::testing {

inline const char* const kTestGroup = "239.77.1.1";

inline std::string address_in(const std::string& variable) {
  const char* address = std::getenv(variable.c_str());
  if (!address) throw std::runtime_error("set " + variable + " to an IPv4 address of the device");
  return address;
}

inline std::string local_address() {
  return address_in("RDMA_TEST_ADDRESS");
}

inline std::string text_of(int family, const void* address) {
  char text[INET6_ADDRSTRLEN];
  return inet_ntop(family, address, text, sizeof text);
}

inline ibv_port_attr port_of(const rdma_cm_id* id) {
  ibv_port_attr port{};
  require(ibv_query_port(id->verbs, id->port_num, &port) == 0, "ibv_query_port");
  return port;
}

}  // namespace verbs_double::testing
