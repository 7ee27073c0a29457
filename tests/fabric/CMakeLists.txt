add_executable(fabric_tests
  large_test.cpp
  links_test.cpp
  load_test.cpp
  partitions_test.cpp
  property_test.cpp
  verdict_test.cpp
  watch_test.cpp
)
target_link_libraries(fabric_tests PRIVATE simulated_fabric tools_common GTest::gtest_main)
set_target_properties(fabric_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# Large fabrics and many seeds need the optimised build. The small ones run under the sanitizers too.
gtest_discover_tests(fabric_tests TEST_FILTER SmallFabric.* DISCOVERY_MODE PRE_TEST PROPERTIES LABELS unit TIMEOUT 120)
add_test(NAME fabric.large COMMAND fabric_tests --gtest_filter=LargeFabric.*)
add_test(NAME fabric.seeded COMMAND fabric_tests --gtest_filter=AnyFabric.*)
add_test(NAME fabric.many_seeds COMMAND fabric_tests --gtest_filter=AnyFabric.*)
set_tests_properties(fabric.large fabric.seeded PROPERTIES LABELS optimised TIMEOUT 300)
set_tests_properties(fabric.many_seeds PROPERTIES LABELS optimised-long ENVIRONMENT CMKIT_SEEDS=1000 TIMEOUT 1800)
