target_sources(cm_internal PRIVATE
  changes.cpp
  heat_maps.cpp
  json_reader.cpp
  json_writer.cpp
  matrix.cpp
  run_html.cpp
  run_junit.cpp
  run_prometheus.cpp
  run_text.cpp
  saved_run.cpp
  text.cpp
  unrouted.cpp
  doctor.cpp
  info.cpp
  subnet.cpp
)
