include(../support/Scenarios.cmake)

# A tool and its peer share a fabric only within one process, so rc_pingpong is linked in, with its `main` wrapped.
add_executable(provider_tests drivers_test.cpp faults_test.cpp mesh_test.cpp nodes_test.cpp setup_test.cpp
  ../../tools/rc_pingpong/main.cpp)
target_link_options(provider_tests PRIVATE LINKER:--wrap=main)
target_link_libraries(provider_tests PRIVATE verbs_double tools_common GTest::gtest)
set_target_properties(provider_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
gtest_discover_tests(provider_tests NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST TEST_FILTER "-Threads.*"
  PROPERTIES LABELS providers TIMEOUT 120)
add_test(NAME Threads COMMAND provider_tests --gtest_filter=Threads.*)
set_tests_properties(Threads PROPERTIES LABELS threads TIMEOUT 120)

cmkit_add_scenarios(FILES tools.sh LABEL providers ENVIRONMENT "CMKIT_DOUBLE=$<TARGET_FILE:verbs_double>")
