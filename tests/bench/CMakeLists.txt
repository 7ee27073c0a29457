# The programs that scripts/bench measures.
add_executable(bench_datapath datapath.cpp)
target_link_libraries(bench_datapath PRIVATE verbs_double cm_internal)
add_executable(bench_diagnosis diagnosis.cpp)
target_link_libraries(bench_diagnosis PRIVATE cm_internal)
set_target_properties(bench_datapath bench_diagnosis PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
