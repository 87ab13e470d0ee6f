waybill_add_test(moves COMMAND ${PYTEST} ${CMAKE_CURRENT_SOURCE_DIR} JOURNALS kafka
  ENVIRONMENT PYTHONPATH=tools/benchmarks:tests/tools/server/archive:tests/tools/server/messages)
