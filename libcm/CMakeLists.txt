# Everything, private headers included, for the tools and the tests. Each area lists its own files.
add_library(cm_internal STATIC)
target_include_directories(cm_internal PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_include_directories(cm_internal SYSTEM PUBLIC ${ASIO_INCLUDE_DIR})
target_link_libraries(cm_internal PUBLIC PkgConfig::RDMA fmt::fmt nlohmann_json::nlohmann_json Threads::Threads)
set_target_properties(cm_internal PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

if(CMKIT_FUZZ)
  # What -fsanitize=fuzzer-no-link adds, in the form that can share a precompiled header with other code.
  target_compile_options(cm_internal PRIVATE -fsanitize-coverage=inline-8bit-counters,pc-table)
  if(CMKIT_FUZZ_COMPARISONS)
    target_compile_options(cm_internal PRIVATE -fsanitize-coverage=trace-cmp)
  endif()
endif()

foreach(area core device node provider traffic inspect diagnosis run report mesh watch)
  add_subdirectory(${area})
endforeach()

configure_file("${PROJECT_SOURCE_DIR}/include/cm/version.hpp.in" "${PROJECT_BINARY_DIR}/include/cm/version.hpp")
target_include_directories(cm_internal PRIVATE "${PROJECT_BINARY_DIR}/include")
if(CMKIT_HAS_LIBRARY)
  add_subdirectory(api)
endif()
