target_sources(cm_internal PRIVATE
  blame.cpp
  fabric.cpp
  flows.cpp
  host.cpp
  host_check.cpp
  host_faults.cpp
  host_stack.cpp
  host_subject.cpp
  pair_set.cpp
  settings.cpp
  subnet.cpp
  suspects.cpp
)
