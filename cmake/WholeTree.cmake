# Rules that cover every target of the project, so that a new target needs no line for them.

function(cmkit_targets_under directory result)
  get_directory_property(targets DIRECTORY "${directory}" BUILDSYSTEM_TARGETS)
  get_directory_property(children DIRECTORY "${directory}" SUBDIRECTORIES)
  foreach(child IN LISTS children)
    cmkit_targets_under("${child}" more)
    list(APPEND targets ${more})
  endforeach()
  set(${result} "${targets}" PARENT_SCOPE)
endfunction()

# The target `programs` builds what goes into bin/, which is all that scenarios and lab guests run.
function(cmkit_add_programs_target)
  cmkit_targets_under("${PROJECT_SOURCE_DIR}" targets)
  add_custom_target(programs)
  foreach(target IN LISTS targets)
    get_target_property(type ${target} TYPE)
    if(type STREQUAL "EXECUTABLE")
      get_target_property(directory ${target} RUNTIME_OUTPUT_DIRECTORY)
    else()
      get_target_property(directory ${target} LIBRARY_OUTPUT_DIRECTORY)
    endif()
    if(directory STREQUAL CMAKE_RUNTIME_OUTPUT_DIRECTORY)
      add_dependencies(programs ${target})
    endif()
  endforeach()
endfunction()

# Parses the standard library, fmt, JSON and GoogleTest once, for the compiler and for clang-tidy.
# Loadable modules are left out: other programs load them, so they are built without the sanitizers.
function(cmkit_share_precompiled_header)
  find_package(GTest REQUIRED)
  file(CONFIGURE OUTPUT precompiled.cpp CONTENT "")
  add_library(precompiled OBJECT "${PROJECT_BINARY_DIR}/precompiled.cpp")
  target_link_libraries(precompiled PRIVATE fmt::fmt nlohmann_json::nlohmann_json GTest::gtest)
  target_precompile_headers(precompiled PRIVATE
    <algorithm> <array> <atomic> <bit> <charconv> <chrono> <cmath> <concepts> <cstring> <deque> <fstream>
    <functional> <list> <map> <memory> <mutex> <numeric> <optional> <random> <set> <span> <string> <thread>
    <unordered_map> <unordered_set> <variant> <vector>
    <fmt/format.h> <gtest/gtest.h> <nlohmann/json.hpp>)

  cmkit_targets_under("${PROJECT_SOURCE_DIR}" targets)
  foreach(target IN LISTS targets)
    get_target_property(type ${target} TYPE)
    if(NOT type MATCHES "^(EXECUTABLE|(STATIC|SHARED|OBJECT)_LIBRARY)$")
      continue()
    endif()
    # Clang takes a precompiled header only under the options that it was made with.
    set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET default VISIBILITY_INLINES_HIDDEN OFF)
    target_compile_options(${target} PRIVATE "SHELL:-fno-pie -fPIC")
    if(NOT target STREQUAL "precompiled")
      target_precompile_headers(${target} REUSE_FROM precompiled)
    endif()
  endforeach()
endfunction()
