target_sources(cm_internal PRIVATE
  counters.cpp
  gid_choice.cpp
  inline_size.cpp
  interfaces.cpp
  inventory.cpp
  machine_limits.cpp
  name_lookups.cpp
  quirks.cpp
)
