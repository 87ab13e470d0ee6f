waybill_add_test(as2 COMMAND ${PYTEST} -p as2_fixtures ${CMAKE_CURRENT_SOURCE_DIR} JOURNALS sqlite kafka
  ENVIRONMENT PYTHONPATH=tools/benchmarks:tests/tools/server/archive:tests/tools/server/as2)
