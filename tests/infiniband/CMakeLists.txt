include("${CMAKE_CURRENT_LIST_DIR}/../support/Scenarios.cmake")

set(lab "${CMAKE_CURRENT_LIST_DIR}/../../scripts/lab")
add_test(NAME infiniband.up COMMAND "${lab}" up 3 --fabric infiniband)
add_test(NAME infiniband.down COMMAND "${lab}" down)
set_tests_properties(infiniband.up PROPERTIES FIXTURES_SETUP infiniband TIMEOUT 900)
set_tests_properties(infiniband.down PROPERTIES FIXTURES_CLEANUP infiniband TIMEOUT 60)
set_tests_properties(infiniband.up infiniband.down PROPERTIES LABELS infiniband RESOURCE_LOCK lab)

file(GLOB scenario_files CONFIGURE_DEPENDS *.sh)
cmkit_add_scenarios(
  FILES ${scenario_files}
  LABEL infiniband
  RUNNER "${CMAKE_CURRENT_LIST_DIR}/run"
  PROPERTIES FIXTURES_REQUIRED infiniband RESOURCE_LOCK lab)
