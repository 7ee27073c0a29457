# For `fabcheck watch`. See docs/watch.md.
install(FILES fabcheck-watch.service DESTINATION lib/systemd/system)
install(FILES alerts.yml dashboard.json DESTINATION ${CMAKE_INSTALL_DATADIR}/cmkit/monitoring)
