# Only fabcheck needs these libraries, so the installed one does not get them.
add_library(cm_watch STATIC
  calls.cpp
  door.cpp
  leading.cpp
  metrics.cpp
  metrics_server.cpp
  secret.cpp
  watch.cpp
)
pkg_check_modules(WATCH REQUIRED IMPORTED_TARGET GLOBAL libmicrohttpd libsodium)
target_link_libraries(cm_watch PUBLIC cm_internal PRIVATE PkgConfig::WATCH)
