target_sources(cm_internal PRIVATE
  json.cpp
  text.cpp
)
