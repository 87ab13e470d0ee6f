waybill_add_test(partner_metrics COMMAND ${PYTEST} ${CMAKE_CURRENT_SOURCE_DIR}
  ENVIRONMENT PYTHONPATH=tools/benchmarks:tests/tools/server/archive)
