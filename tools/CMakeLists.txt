# Another project gets only what the C++ library needs.
foreach(directory server/api/task_json server/archive server/cluster server/engine clients/cpp/core clients/cpp)
  add_subdirectory(${directory})
endforeach()
if(PROJECT_IS_TOP_LEVEL)
  foreach(directory server/api server/audit server/config server/export server/http benchmarks consumers dashboard cli)
    add_subdirectory(${directory})
  endforeach()
endif()
