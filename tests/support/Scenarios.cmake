include_guard(GLOBAL)

# cmkit_add_scenarios(FILES file... LABEL label [RUNNER program] [ENVIRONMENT name=value...] [PROPERTIES name value...])
#
# Registers each bash function test_NAME of each file as the test LABEL.STEM.NAME with the label LABEL,
# and each long_NAME likewise with LABEL-long. The default runner is for scenarios that need no guests.
function(cmkit_add_scenarios)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "LABEL;RUNNER" "FILES;ENVIRONMENT;PROPERTIES")
  if(NOT arg_RUNNER)
    set(arg_RUNNER "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/run")
  endif()
  list(PREPEND arg_ENVIRONMENT "CMKIT_BIN=${CMAKE_BINARY_DIR}/bin")
  set(definition "^((test|long)_([A-Za-z0-9_]+)) *\\(\\)")
  foreach(file IN LISTS arg_FILES)
    cmake_path(ABSOLUTE_PATH file)
    cmake_path(GET file STEM stem)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${file}")
    # Not file(STRINGS): a bracket or semicolon later on a line would break the list.
    file(READ "${file}" text)
    string(REGEX MATCHALL "\n(test|long)_[A-Za-z0-9_]+ *\\(\\)" headings "\n${text}")
    foreach(heading IN LISTS headings)
      string(STRIP "${heading}" heading)
      string(REGEX MATCH "${definition}" heading "${heading}")
      set(label "${arg_LABEL}")
      set(timeout 180)
      if(CMAKE_MATCH_2 STREQUAL "long")
        set(label "${arg_LABEL}-long")
        set(timeout 2400)
      endif()
      set(name "${label}.${stem}.${CMAKE_MATCH_3}")
      add_test(NAME "${name}" COMMAND "${arg_RUNNER}" "${file}" "${CMAKE_MATCH_1}")
      if(stem MATCHES "_hours$")
        set(timeout 4500)
      endif()
      set_tests_properties("${name}" PROPERTIES
        LABELS "${label}"
        TIMEOUT ${timeout}
        ENVIRONMENT "${arg_ENVIRONMENT}"
        ${arg_PROPERTIES})
    endforeach()
  endforeach()
endfunction()
