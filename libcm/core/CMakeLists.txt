target_sources(cm_internal PRIVATE
  address.cpp
  failure.cpp
  pkey.cpp
  port.cpp
  result.cpp
  text.cpp
)
