waybill_add_test(service_control COMMAND ${PYTEST} -p service_fixtures ${CMAKE_CURRENT_SOURCE_DIR} JOURNALS sqlite kafka
  ENVIRONMENT PYTHONPATH=tools/benchmarks:tests/tools/clients:tests/tools/server/archive:tests/tools/server/services)
