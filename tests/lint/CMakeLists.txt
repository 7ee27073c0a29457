include(../support/Scenarios.cmake)

cmkit_add_scenarios(FILES sources.sh LABEL rules)

if(NOT CMKIT_TIDY)
  return()
endif()

find_path(CLANG_16_INCLUDE_DIR clang/Frontend/FrontendPluginRegistry.h
  PATHS /usr/lib/llvm-16/include NO_DEFAULT_PATH REQUIRED)

add_library(skip_system_headers MODULE skip_system_headers.cpp)
set_target_properties(skip_system_headers PROPERTIES PREFIX "")
target_include_directories(skip_system_headers SYSTEM PRIVATE ${CLANG_16_INCLUDE_DIR})
target_compile_options(skip_system_headers PRIVATE -fno-sanitize=all -DNDEBUG)
target_link_options(skip_system_headers PRIVATE -fno-sanitize=all)

# Never built: it is here to get the compile command of any other test.
add_library(planted_faults OBJECT EXCLUDE_FROM_ALL planted_faults.cpp)
target_link_libraries(planted_faults PRIVATE GTest::gtest)
