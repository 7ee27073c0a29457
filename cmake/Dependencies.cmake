# What cmkit builds with, and the oldest release of each. `scripts/test oldest` builds with just these.

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 11)
  message(FATAL_ERROR "cmkit needs GCC 11 or later, and ${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_VERSION}. "
    "scripts/package builds with a compiler of its own.")
endif()

find_package(Threads REQUIRED)
find_package(fmt 8 REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)
find_package(CLI11 2.1 REQUIRED)
find_package(PkgConfig REQUIRED)
# The third number is rdma-core's release.
pkg_check_modules(RDMA REQUIRED IMPORTED_TARGET librdmacm libibverbs>=1.11.33)

find_path(ASIO_INCLUDE_DIR asio.hpp REQUIRED)
set(asio_version_header "${ASIO_INCLUDE_DIR}/asio/version.hpp")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${asio_version_header}")
file(STRINGS "${asio_version_header}" asio_definition REGEX "^#define ASIO_VERSION [0-9]+")
string(REGEX MATCH "[0-9]+" CMKIT_ASIO_VERSION "${asio_definition}")
math(EXPR asio_major "${CMKIT_ASIO_VERSION} / 100000")
math(EXPR asio_minor "${CMKIT_ASIO_VERSION} / 100 % 1000")
set(asio_release ${asio_major}.${asio_minor})
if(asio_release VERSION_LESS 1.14)
  message(FATAL_ERROR "cmkit needs Asio 1.14 or later, and ${ASIO_INCLUDE_DIR} has ${asio_release}. "
    "Asio is only headers: unpack a newer one, and give its include directory as -DASIO_INCLUDE_DIR.")
endif()

# The public library is built on Asio's cancellation slots, which the programs do not use.
set(CMKIT_HAS_LIBRARY ON)
if(asio_release VERSION_LESS 1.22)
  message(NOTICE "cmkit: ${ASIO_INCLUDE_DIR} has Asio ${asio_release}, so this builds only the programs. "
    "For the library and the tests, unpack Asio 1.22 or later, and give its include directory as -DASIO_INCLUDE_DIR.")
  set(CMKIT_HAS_LIBRARY OFF)
  set(BUILD_TESTING OFF)
endif()
