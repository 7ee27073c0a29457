include(../support/Scenarios.cmake)

# The runner gives each scenario a network namespace, so that none meets another's ports or a real network.
file(GLOB scenario_files CONFIGURE_DEPENDS *.sh)
list(FILTER scenario_files EXCLUDE REGEX "/exhaustion\\.sh$")
cmkit_add_scenarios(FILES ${scenario_files} LABEL host RUNNER "${CMAKE_CURRENT_SOURCE_DIR}/run"
  PROPERTIES SKIP_RETURN_CODE 77)
if(NOT CMKIT_SANITIZE)
  cmkit_add_scenarios(FILES exhaustion.sh LABEL optimised RUNNER "${CMAKE_CURRENT_SOURCE_DIR}/run")
endif()
