include(../support/Scenarios.cmake)

# Only a build that users could get is worth packaging.
if(NOT CMKIT_SANITIZE)
  cmkit_add_scenarios(FILES installed.sh debian.sh LABEL package RUNNER "${CMAKE_CURRENT_SOURCE_DIR}/../host/run")
  # These fetch Debian roots, so they run outside a network namespace and give each command its own.
  cmkit_add_scenarios(FILES portable.sh LABEL portable)
  cmkit_add_scenarios(FILES portable_on_soft_roce.sh LABEL portable-lab RUNNER "${CMAKE_CURRENT_SOURCE_DIR}/../lab/run"
    PROPERTIES FIXTURES_REQUIRED lab RESOURCE_LOCK lab)
endif()
