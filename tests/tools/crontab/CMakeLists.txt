waybill_add_test(crontab COMMAND ${PYTEST} ${CMAKE_CURRENT_SOURCE_DIR} JOURNALS sqlite kafka
  ENVIRONMENT PYTHONPATH=tools/benchmarks:tests/tools/server/archive)
