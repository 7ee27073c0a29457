target_sources(cm_internal PRIVATE
  ethernet.cpp
  group_tap.cpp
  host.cpp
  link_counters.cpp
  management.cpp
  membership_query.cpp
  neighbour.cpp
  network.cpp
  packet_socket.cpp
  partition_groups.cpp
  rdma_stack.cpp
  reverse_path.cpp
  sa_records.cpp
  subnet.cpp
  switch_ports.cpp
  switch_tables.cpp
  wire_tap.cpp
)
pkg_check_modules(INSPECT REQUIRED IMPORTED_TARGET GLOBAL libnl-route-3.0 libnl-genl-3.0 libibumad libibmad libibnetdisc)
target_link_libraries(cm_internal PUBLIC PkgConfig::INSPECT)
