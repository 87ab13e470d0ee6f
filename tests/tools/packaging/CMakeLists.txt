waybill_add_test(containers COMMAND ${PYTEST} ${CMAKE_CURRENT_SOURCE_DIR} NEEDS_KAFKA
  ENVIRONMENT PYTHONPATH=tools/benchmarks:tests/tools/server/archive)
