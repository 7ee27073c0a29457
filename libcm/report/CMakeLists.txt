target_sources(cm_internal PRIVATE
  json.cpp
  text.cpp
  doctor.cpp
  info.cpp
  subnet.cpp
)
