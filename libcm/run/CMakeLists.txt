target_sources(cm_internal PRIVATE
  host_file.cpp
  whole_file.cpp
  doctor.cpp
  explain.cpp
  subnet.cpp
  info.cpp
)
