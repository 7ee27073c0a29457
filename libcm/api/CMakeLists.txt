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

set(asio_version_header "${ASIO_INCLUDE_DIR}/asio/version.hpp")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${asio_version_header}")
file(STRINGS "${asio_version_header}" definition REGEX "^#define ASIO_VERSION [0-9]+")
string(REGEX MATCH "[0-9]+" CMKIT_ASIO_VERSION "${definition}")
configure_file("${PROJECT_SOURCE_DIR}/include/cm/version.hpp.in" "${PROJECT_BINARY_DIR}/include/cm/version.hpp")
target_include_directories(cm_internal PRIVATE "${PROJECT_BINARY_DIR}/include")

add_library(cm_public INTERFACE)
add_library(cmkit::cm ALIAS cm_public)
target_link_libraries(cm_public INTERFACE cm_internal)
target_include_directories(cm_public INTERFACE "${PROJECT_BINARY_DIR}/include")
# Asio 1.22 does not see that Clang has C++20 coroutines.
target_compile_definitions(cm_public INTERFACE ASIO_HAS_CO_AWAIT=1)
set_target_properties(cm_internal PROPERTIES OUTPUT_NAME cm)
