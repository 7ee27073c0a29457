target_sources(cm_internal PRIVATE
  address.cpp
  cause.cpp
  exhaustion.cpp
  expected_mtu.cpp
  failure.cpp
  host_list.cpp
  link_speed.cpp
  pkey.cpp
  port.cpp
  result.cpp
  text.cpp
)
