include(../support/Scenarios.cmake)

cmkit_add_scenarios(FILES library.sh mixed_mesh.sh peers.sh saved_runs.sh LABEL compat
  RUNNER "${CMAKE_CURRENT_SOURCE_DIR}/../host/run")
cmkit_add_scenarios(FILES mixed_on_soft_roce.sh LABEL compat-lab
  RUNNER "${CMAKE_CURRENT_SOURCE_DIR}/../lab/run"
  PROPERTIES FIXTURES_REQUIRED lab RESOURCE_LOCK lab)
