find_package(GTest REQUIRED)
include(GoogleTest)

add_subdirectory(unit)
add_subdirectory(subnet)
add_subdirectory(double)
add_subdirectory(doctor)
add_subdirectory(lab)
add_subdirectory(launchers)
