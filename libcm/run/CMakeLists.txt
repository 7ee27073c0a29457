target_sources(cm_internal PRIVATE
  datagram.cpp
  doctor.cpp
  explain.cpp
  feed.cpp
  group_file.cpp
  group_run.cpp
  host_file.cpp
  ignored_options.cpp
  info.cpp
  manager.cpp
  multicast.cpp
  ping_pong.cpp
  session.cpp
  silence_watch.cpp
  subnet.cpp
  whole_file.cpp
)
