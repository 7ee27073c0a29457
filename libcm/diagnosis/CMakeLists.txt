target_sources(cm_internal PRIVATE
  flows.cpp
  host.cpp
  host_check.cpp
  host_faults.cpp
  host_stack.cpp
  host_subject.cpp
  subnet.cpp
)
