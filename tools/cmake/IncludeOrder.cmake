# A source may include only headers of its own entry, or of an earlier one. An entry is a directory, or a file
# without its extension. A path belongs to the most specific entry that contains it.
set(WAYBILL_INCLUDE_ORDER
  schemas/

  events/support/ events/commit/ events/entity/ events/calendar/ events/as2/ events/edi/
  events/message/ events/partner/ events/task/ events/queue/ events/schedule/ events/account/ events/source/
  events/inbound/
  events/state_store/
  events/journal/ events/journal/sqlite/ events/journal/kafka/

  projections/long_running/ projections/state_store/ projections/task_status/ projections/time_series/
  projections/entities/ projections/runtime/

  actors/runtime/ actors/settings
  actors/executors/ actors/executors/command/ actors/executors/delivery/ actors/executors/file_transfer/
  actors/executors/http/ actors/executors/delivery_executor
  actors/ actors/task/
  actors/shard/state/ actors/shard/dispatch/ actors/shard/dependencies/ actors/shard/retention/
  actors/shard/admission/ actors/shard/messages/ actors/shard/schedules/ actors/shard/entities/ actors/shard/sources/
  actors/shard/acknowledgements/ actors/shard/inbound/
  actors/shard/
  actors/node/

  tools/dashboard/ tools/server/http/ tools/server/cluster/ tools/server/archive/ tools/server/audit/
  tools/server/engine/ tools/server/api/ tools/server/export/ tools/server/config/
  tools/clients/ tools/benchmarks/ tools/cli/)

# Sets `output` to the index of the entry for `path`, or to -1 for a header of another project.
function(waybill_find_include_rank output path)
  set(prefix ${path})
  string(REGEX REPLACE "\\.[ch]pp$" "" stem ${path})
  list(FIND WAYBILL_INCLUDE_ORDER ${stem} rank)
  while(rank EQUAL -1 AND prefix)
    list(FIND WAYBILL_INCLUDE_ORDER ${prefix} rank)
    string(REGEX REPLACE "[^/]+/?$" "" prefix ${prefix})
  endwhile()
  set(${output} ${rank} PARENT_SCOPE)
endfunction()

function(waybill_check_include_order file)
  cmake_path(RELATIVE_PATH file BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE path)
  waybill_find_include_rank(file_rank ${path})
  if(file_rank EQUAL -1)
    message(SEND_ERROR "${path} has no entry in tools/cmake/IncludeOrder.cmake")
  endif()
  file(STRINGS ${file} headers REGEX "^#include \"")
  list(TRANSFORM headers REPLACE "^#include \"([^\"]*)\".*" "\\1")
  foreach(header IN LISTS headers)
    waybill_find_include_rank(header_rank ${header})
    if(header_rank GREATER file_rank)
      message(SEND_ERROR "${path} includes ${header}, which comes later in tools/cmake/IncludeOrder.cmake")
    endif()
  endforeach()
endfunction()
