# How cpack describes the .deb, the RPM and the tarball.

# The one place for a licence is a file LICENSE at the top of the sources. Every package then holds it, and the RPM
# names what its line "SPDX-License-Identifier: NAME" says.
file(GLOB license CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/LICENSE")
set(CPACK_RPM_PACKAGE_LICENSE Unspecified)
if(license)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${license}")
  install(FILES "${license}" TYPE DOC RENAME copyright COMPONENT tools)
  file(READ "${license}" license_text)
  if(license_text MATCHES "SPDX-License-Identifier: *([^\r\n]+)")
    set(CPACK_RPM_PACKAGE_LICENSE "${CMAKE_MATCH_1}")
  endif()
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The cmkit project <cmkit@example.invalid>")
set(CPACK_PACKAGE_VENDOR "The cmkit project")
set(CPACK_PACKAGE_FILE_NAME cmkit-${PROJECT_VERSION}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_DESCRIPTION "Finds out whether multicast, UD and RC traffic gets through InfiniBand, RoCE
or iWARP, and if not, where and why. It has fabcheck, bringup, rc_pingpong,
and an mckey and a udaddy that install beside those of rdmacm-utils.")

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "bash-completion, clustershell | slurm-client | openmpi-bin")
set(debian_depends ibverbs-providers ${debian_development_packages})

set(CPACK_RPM_FILE_NAME RPM-DEFAULT)
set(CPACK_RPM_PACKAGE_DESCRIPTION "${CPACK_PACKAGE_DESCRIPTION}")
set(CPACK_RPM_PACKAGE_GROUP Applications/System)
set(CPACK_RPM_COMPRESSION_TYPE gzip)
set(CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION lib/systemd lib/systemd/system ${CMAKE_INSTALL_MANDIR} ${man1}
  ${CMAKE_INSTALL_DATADIR}/bash-completion ${completions} ${CMAKE_INSTALL_LIBDIR}/cmake ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
list(TRANSFORM CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION PREPEND /usr/)
# The files stay as they were installed, and no build id can clash with that of another package's copy of a library.
set(CPACK_RPM_SPEC_MORE_DEFINE "%define __os_install_post %{nil}\n%define _build_id_links none")
set(rpm_requires libibverbs ${rpm_development_packages})

if(CMKIT_PORTABLE)
  # The packagers would look these up in the building host's own libraries, and offer the carried ones to the system.
  set(CPACK_DEBIAN_PACKAGE_ARCHITECTURE amd64)
  list(APPEND debian_depends "libc6 (>= 2.28)" "libibverbs1 (>= 32)" librdmacm1)
  set(CPACK_RPM_PACKAGE_AUTOREQPROV no)
  list(APPEND rpm_requires /bin/bash
    "libc.so.6(GLIBC_2.28)(64bit)" "libibverbs.so.1(IBVERBS_1.11)(64bit)" "librdmacm.so.1()(64bit)")
else()
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
endif()
list(JOIN debian_depends ", " CPACK_DEBIAN_PACKAGE_DEPENDS)
list(JOIN rpm_requires ", " CPACK_RPM_PACKAGE_REQUIRES)
include(CPack)
