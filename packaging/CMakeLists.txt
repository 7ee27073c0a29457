# What `cmake --install` and `cpack` give. See docs/install.md.
include(CMakePackageConfigHelpers)

option(CMKIT_INSTALL_LIBRARY "Install libcm, its headers and its CMake and pkg-config files" ON)

set(bringup "${PROJECT_SOURCE_DIR}/scripts/bringup")
set(stock_names mckey udaddy)
set(own_names fabcheck rc_pingpong bringup)

set(generated "${CMAKE_CURRENT_BINARY_DIR}/generated")
set(pages ${stock_names} ${own_names})
list(TRANSFORM pages REPLACE ".+" "${generated}/\\0.1.gz")
file(GLOB prose CONFIGURE_DEPENDS man/*.roff)
add_custom_command(OUTPUT "${generated}/completion" ${pages}
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/from-help" "${generated}" ${PROJECT_VERSION}
    $<TARGET_FILE:mckey> $<TARGET_FILE:udaddy> $<TARGET_FILE:rc_pingpong> $<TARGET_FILE:fabcheck> "${bringup}"
  DEPENDS mckey udaddy rc_pingpong fabcheck "${bringup}" from-help read-help.awk completion.bash ${prose}
  COMMENT "Writing the manual pages and the bash completion"
  VERBATIM)
add_custom_target(manual ALL DEPENDS "${generated}/completion")

# cmkit_install_link(DIRECTORY/NAME TARGET): a relative link, so that the installed tree can move.
function(cmkit_install_link link target)
  cmake_path(GET link PARENT_PATH directory)
  cmake_path(GET link FILENAME name)
  cmake_path(ABSOLUTE_PATH directory BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}" OUTPUT_VARIABLE from)
  cmake_path(ABSOLUTE_PATH target BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}")
  cmake_path(RELATIVE_PATH target BASE_DIRECTORY "${from}")
  set(staged "${CMAKE_CURRENT_BINARY_DIR}/links/${directory}")
  file(MAKE_DIRECTORY "${staged}")
  file(CREATE_LINK "${target}" "${staged}/${name}" SYMBOLIC)
  install(FILES "${staged}/${name}" DESTINATION "${directory}")
endfunction()

set(man1 ${CMAKE_INSTALL_MANDIR}/man1)
install(TARGETS fabcheck rc_pingpong)
install(PROGRAMS "${bringup}" TYPE BIN)
foreach(name IN LISTS own_names)
  install(FILES "${generated}/${name}.1.gz" DESTINATION ${man1})
endforeach()

# rdmacm-utils owns these names. `man` looks beside each directory of PATH, so the pages follow the programs.
set(private lib/cmkit)
install(TARGETS ${stock_names} DESTINATION ${private}/bin)
foreach(name IN LISTS stock_names)
  cmkit_install_link(${CMAKE_INSTALL_BINDIR}/cmkit-${name} ${private}/bin/${name})
  install(FILES "${generated}/${name}.1.gz" DESTINATION ${man1} RENAME cmkit-${name}.1.gz)
  cmkit_install_link(${private}/man/man1/${name}.1.gz ${man1}/cmkit-${name}.1.gz)
endforeach()

set(completions ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES "${generated}/completion" DESTINATION ${completions} RENAME fabcheck)
foreach(name bringup rc_pingpong mckey udaddy cmkit-mckey cmkit-udaddy)
  cmkit_install_link(${completions}/${name} ${completions}/fabcheck)
endforeach()
install(DIRECTORY "${PROJECT_SOURCE_DIR}/docs" TYPE DOC)

if(CMKIT_PORTABLE)
  # This follows the rules that install the programs, since it edits the installed copies.
  install(CODE "execute_process(COMMAND_ERROR_IS_FATAL ANY
    COMMAND \"${CMAKE_CURRENT_SOURCE_DIR}/carry-libraries\" \"${CMKIT_PORTABLE}\"
      \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}\" bin/fabcheck bin/rc_pingpong ${private}/bin/mckey ${private}/bin/udaddy)")
endif()

# A static library serves only programs that are built with the same Asio and libraries, so a portable build has none.
if(CMKIT_INSTALL_LIBRARY AND CMKIT_HAS_LIBRARY AND NOT CMKIT_PORTABLE)
  set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME library)
  # libcm is static, so its users link these too.
  set(linked_modules "fmt librdmacm libibverbs libibumad libibmad libibnetdisc libnl-route-3.0 libnl-genl-3.0")
  set(debian_development_packages
    libfmt-dev librdmacm-dev libibverbs-dev libibumad-dev libibmad-dev libibnetdisc-dev libnl-route-3-dev libnl-genl-3-dev libasio-dev pkg-config)
  set(rpm_development_packages fmt-devel rdma-core-devel libnl3-devel asio-devel pkgconfig)
  get_target_property(public_definition cm_public INTERFACE_COMPILE_DEFINITIONS)
  file(RELATIVE_PATH libdir_to_includedir "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
  if(NOT ASIO_INCLUDE_DIR IN_LIST CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES)
    set(asio_flag " -I${ASIO_INCLUDE_DIR}")
  endif()

  set(cmake_files ${CMAKE_INSTALL_LIBDIR}/cmake/cmkit)
  configure_package_config_file(cmkitConfig.cmake.in cmkitConfig.cmake INSTALL_DESTINATION ${cmake_files}
    PATH_VARS CMAKE_INSTALL_LIBDIR CMAKE_INSTALL_INCLUDEDIR)
  write_basic_package_version_file(cmkitConfigVersion.cmake COMPATIBILITY SameMajorVersion)
  configure_file(cmkit.pc.in cmkit.pc @ONLY)

  install(TARGETS cm_internal)
  install(DIRECTORY "${PROJECT_SOURCE_DIR}/include/" "${PROJECT_BINARY_DIR}/include/" TYPE INCLUDE
    FILES_MATCHING PATTERN *.hpp)
  install(FILES "${CMAKE_CURRENT_BINARY_DIR}/cmkitConfig.cmake" "${CMAKE_CURRENT_BINARY_DIR}/cmkitConfigVersion.cmake"
    DESTINATION ${cmake_files})
  install(FILES "${CMAKE_CURRENT_BINARY_DIR}/cmkit.pc" DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
  install(DIRECTORY "${PROJECT_SOURCE_DIR}/examples" TYPE DOC)
endif()

include(Packages.cmake)
