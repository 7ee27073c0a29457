add_executable(api_tests checks_test.cpp endings_test.cpp group_test.cpp mtu_check_test.cpp transfer_test.cpp)
target_link_libraries(api_tests PRIVATE verbs_double cmkit::cm GTest::gtest_main)
set_target_properties(api_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
gtest_discover_tests(api_tests NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST TEST_FILTER "-*Threads.*"
  PROPERTIES LABELS api TIMEOUT 120)
add_test(NAME ApiThreads COMMAND api_tests --gtest_filter=*Threads.*)
set_tests_properties(ApiThreads PROPERTIES LABELS threads TIMEOUT 120)

# The examples are built against the installed package. This only tells clang-tidy how to read them.
file(GLOB examples CONFIGURE_DEPENDS ../../examples/*.cpp)
add_library(example_sources OBJECT EXCLUDE_FROM_ALL ${examples})
target_link_libraries(example_sources PRIVATE cmkit::cm)
