target_sources(cm_internal PRIVATE
  blame.cpp
  fabric_blocks.cpp
  fabric_loss.cpp
  flows.cpp
  host.cpp
  host_check.cpp
  host_faults.cpp
  host_stack.cpp
  host_subject.cpp
  inquest.cpp
  pair_set.cpp
  settings.cpp
  subnet.cpp
  suspects.cpp
)
