# The programs that scripts/bench measures.
add_executable(bench_datapath datapath.cpp)
target_link_libraries(bench_datapath PRIVATE verbs_double cm_internal)
add_executable(bench_diagnosis diagnosis.cpp)
target_link_libraries(bench_diagnosis PRIVATE cm_internal)
add_executable(bench_partitions partitions.cpp ../support/fabric/partition_simulation.cpp ../support/fabric/topology.cpp)
target_include_directories(bench_partitions PRIVATE ..)
target_link_libraries(bench_partitions PRIVATE cm_internal)
add_executable(bench_ports ports.cpp)
target_link_libraries(bench_ports PRIVATE verbs_double cm_internal)
set_target_properties(bench_datapath bench_diagnosis bench_partitions bench_ports
                      PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
