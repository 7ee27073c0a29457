include("${CMAKE_CURRENT_LIST_DIR}/../support/Scenarios.cmake")

# Guests see what is in bin/. The stock programs that load this have no sanitizer runtime.
add_library(linger MODULE linger.cpp)
set_target_properties(linger PROPERTIES
  PREFIX ""
  LIBRARY_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/bin"
  CXX_VISIBILITY_PRESET default)
target_include_directories(linger SYSTEM PRIVATE ${RDMA_INCLUDE_DIRS})
target_compile_options(linger PRIVATE -fno-sanitize=all)
target_link_options(linger PRIVATE -fno-sanitize=all LINKER:--as-needed)

set(lab "${CMAKE_CURRENT_LIST_DIR}/../../scripts/lab")
add_test(NAME lab.up COMMAND "${lab}" up 3)
add_test(NAME lab.down COMMAND "${lab}" down)
set_tests_properties(lab.up PROPERTIES FIXTURES_SETUP lab TIMEOUT 900)
set_tests_properties(lab.down PROPERTIES FIXTURES_CLEANUP lab TIMEOUT 60)
set_tests_properties(lab.up lab.down PROPERTIES LABELS lab RESOURCE_LOCK lab)

file(GLOB scenario_files CONFIGURE_DEPENDS *.sh)
cmkit_add_scenarios(
  FILES ${scenario_files}
  LABEL lab
  RUNNER "${CMAKE_CURRENT_LIST_DIR}/run"
  PROPERTIES FIXTURES_REQUIRED lab RESOURCE_LOCK lab)
# Half an hour, unless CMKIT_SOAK_SECONDS says otherwise.
set_tests_properties(lab-long.soak.soak PROPERTIES TIMEOUT 7200)
