target_sources(cm_internal PRIVATE
  inline_size.cpp
  interfaces.cpp
  inventory.cpp
)
