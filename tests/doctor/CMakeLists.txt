include(../support/Scenarios.cmake)

cmkit_add_scenarios(FILES interfaces.sh LABEL doctor RUNNER "${CMAKE_CURRENT_SOURCE_DIR}/../host/run")

add_executable(doctor_on_double double_test.cpp)
target_link_libraries(doctor_on_double PRIVATE verbs_double cm_internal GTest::gtest_main)
set_target_properties(doctor_on_double PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
gtest_discover_tests(doctor_on_double DISCOVERY_MODE PRE_TEST PROPERTIES LABELS doctor TIMEOUT 120)
