include(../support/Scenarios.cmake)

# Only a build that users could get is worth packaging.
if(NOT CMKIT_SANITIZE)
  cmkit_add_scenarios(FILES installed.sh debian.sh LABEL package RUNNER "${CMAKE_CURRENT_SOURCE_DIR}/../host/run")
endif()
