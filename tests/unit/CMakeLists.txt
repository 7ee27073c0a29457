add_executable(unit_tests
  acceptance_test.cpp
  cause_test.cpp
  core_test.cpp
  exhaustion_test.cpp
  fabric_test.cpp
  feed_test.cpp
  flood_test.cpp
  gid_choice_test.cpp
  group_list_test.cpp
  handshake_test.cpp
  host_check_test.cpp
  host_list_test.cpp
  inline_size_test.cpp
  json_test.cpp
  machine_recovery_test.cpp
  machine_test.cpp
  membership_query_test.cpp
  pair_record_test.cpp
  partition_plan_test.cpp
  partitions_conf_test.cpp
  prober_test.cpp
  queue_layout_test.cpp
  rails_test.cpp
  report_test.cpp
  subnet_test.cpp
  switch_ports_test.cpp
  traffic_parts_test.cpp
  traffic_test.cpp
  verify_test.cpp
)
target_link_libraries(unit_tests PRIVATE tools_common GTest::gtest_main)
set_target_properties(unit_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
gtest_discover_tests(unit_tests NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST PROPERTIES LABELS unit TIMEOUT 120)
target_compile_definitions(unit_tests PRIVATE
  CMKIT_CHECKOUT="${PROJECT_SOURCE_DIR}" CMKIT_FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures")
