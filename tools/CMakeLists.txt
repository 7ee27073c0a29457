add_library(tools_common STATIC
  common/command_line.cpp
  common/console.cpp
  common/options.cpp
  common/program.cpp
  common/test_tool.cpp
)
target_include_directories(tools_common PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(tools_common PUBLIC cm_internal PRIVATE CLI11::CLI11)
set_property(SOURCE common/command_line.cpp PROPERTY COMPILE_DEFINITIONS CMKIT_VERSION="${PROJECT_VERSION}")

add_executable(fabcheck
  fabcheck/doctor_command.cpp
  fabcheck/info_command.cpp
  fabcheck/local_check.cpp
  fabcheck/main.cpp
  fabcheck/fabric_command.cpp
  fabcheck/mesh_command.cpp
  fabcheck/multicast_command.cpp
  fabcheck/partitions_command.cpp
  fabcheck/subnet_command.cpp
  fabcheck/report_command.cpp
  fabcheck/probe_options.cpp
  fabcheck/watch_command.cpp
)
target_link_libraries(fabcheck PRIVATE cm_watch tools_common)

foreach(tool mckey udaddy rc_pingpong)
  add_executable(${tool} ${tool}/main.cpp)
  target_link_libraries(${tool} PRIVATE tools_common)
endforeach()
