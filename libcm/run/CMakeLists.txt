target_sources(cm_internal PRIVATE
  host_file.cpp
  whole_file.cpp
)
