include("${CMAKE_CURRENT_LIST_DIR}/../support/Scenarios.cmake")

cmkit_add_scenarios(
  FILES bringup.sh
  LABEL launchers
  RUNNER "${CMAKE_CURRENT_LIST_DIR}/run"
  PROPERTIES SKIP_RETURN_CODE 77)
