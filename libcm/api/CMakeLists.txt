target_sources(cm_internal PRIVATE
  actor.cpp
  arguments.cpp
  fabric_checks.cpp
  host_checks.cpp
  inbox.cpp
  lane.cpp
  lane_set.cpp
  listener.cpp
  outbox.cpp
  socket.cpp
  socket_plan.cpp
  socket_state.cpp
)

add_library(cm_public INTERFACE)
add_library(cmkit::cm ALIAS cm_public)
target_link_libraries(cm_public INTERFACE cm_internal)
target_include_directories(cm_public INTERFACE "${PROJECT_BINARY_DIR}/include")
# Asio 1.22 does not see that Clang has C++20 coroutines.
target_compile_definitions(cm_public INTERFACE ASIO_HAS_CO_AWAIT=1)
set_target_properties(cm_internal PROPERTIES OUTPUT_NAME cm)
