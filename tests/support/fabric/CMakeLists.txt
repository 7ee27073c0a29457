add_library(simulated_fabric STATIC
  partition_simulation.cpp
  simulated_links.cpp
  simulation.cpp
  topology.cpp
  watch_simulation.cpp
)
target_include_directories(simulated_fabric PUBLIC ../..)
target_link_libraries(simulated_fabric PUBLIC cm_internal)
