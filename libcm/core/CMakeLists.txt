target_sources(cm_internal PRIVATE
  address.cpp
  cause.cpp
  failure.cpp
  host_list.cpp
  pkey.cpp
  port.cpp
  result.cpp
  text.cpp
)
