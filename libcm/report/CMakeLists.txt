target_sources(cm_internal PRIVATE
  changes.cpp
  doctor.cpp
  heat_maps.cpp
  info.cpp
  json_reader.cpp
  json_writer.cpp
  matrix.cpp
  partition_table.cpp
  run_html.cpp
  run_junit.cpp
  run_prometheus.cpp
  run_text.cpp
  saved_run.cpp
  subnet.cpp
  text.cpp
  unrouted.cpp
)
