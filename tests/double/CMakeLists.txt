find_package(GTest REQUIRED)

add_library(verbs_double SHARED
  address_handle.cpp
  cm_address.cpp
  cm_connect.cpp
  cm_events.cpp
  cm_id.cpp
  cm_multicast.cpp
  cm_qp.cpp
  completion.cpp
  delivery.cpp
  device.cpp
  fabric.cpp
  interfaces.cpp
  memory.cpp
  posting.cpp
  presets.cpp
  queue_pair.cpp
  world.cpp)
target_compile_features(verbs_double PUBLIC cxx_std_20)
# Tests write #include "double/fabric.hpp".
target_include_directories(verbs_double INTERFACE ${CMAKE_CURRENT_SOURCE_DIR}/..)
# The verbs API views one object as both ibv_cq and ibv_cq_ex.
target_compile_options(verbs_double PRIVATE -fno-strict-aliasing)
# The real libraries follow it on the link line, and supply what needs no device: ibv_wc_status_str and the like.
target_link_libraries(verbs_double PUBLIC PkgConfig::RDMA PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

# The same cases run on the double and on the soft devices, so that they cannot drift apart.
add_library(conformance_cases OBJECT conformance_test.cpp infiniband_conformance_test.cpp roce_conformance_test.cpp)
target_compile_features(conformance_cases PUBLIC cxx_std_20)
target_link_libraries(conformance_cases PUBLIC GTest::gtest_main)

add_executable(conformance_on_device)
target_link_libraries(conformance_on_device PRIVATE conformance_cases PkgConfig::RDMA)
set_target_properties(conformance_on_device PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)

add_executable(conformance_on_double fabric_test.cpp)
target_link_libraries(conformance_on_double PRIVATE conformance_cases verbs_double)
set_target_properties(conformance_on_double PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_test(NAME conformance_on_double COMMAND conformance_on_double --gtest_filter=-Infiniband*)
set_tests_properties(conformance_on_double PROPERTIES
  ENVIRONMENT "VERBS_DOUBLE=roce;RDMA_TEST_ADDRESS=127.0.0.1")
add_test(NAME conformance_on_infiniband_double COMMAND conformance_on_double --gtest_filter=-Roce*:Double.*)
set_tests_properties(conformance_on_infiniband_double PROPERTIES
  ENVIRONMENT "VERBS_DOUBLE=partitioned;RDMA_TEST_ADDRESS=127.0.0.2;RDMA_TEST_LIMITED_ADDRESS=127.0.1.2")
