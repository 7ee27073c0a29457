target_sources(cm_internal PRIVATE
  address.cpp
  cause.cpp
  conf_lines.cpp
  exhaustion.cpp
  expected_mtu.cpp
  failure.cpp
  host_list.cpp
  link_speed.cpp
  partition_plan.cpp
  partitions_conf.cpp
  pkey.cpp
  plan_builder.cpp
  port.cpp
  result.cpp
  text.cpp
)
