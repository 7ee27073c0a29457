include(../support/Scenarios.cmake)

# One scenario runs this on a simulated host.
add_executable(subnet_refusal_test refusal_test.cpp)
target_link_libraries(subnet_refusal_test PRIVATE verbs_double cm_internal GTest::gtest_main)

cmkit_add_scenarios(FILES opensm.sh LABEL subnet RUNNER "${CMAKE_CURRENT_SOURCE_DIR}/run")
