target_sources(cm_internal PRIVATE
  config.cpp
  event_loop.cpp
  hello.cpp
  machine.cpp
  node.cpp
  stream.cpp
  verify.cpp
)
