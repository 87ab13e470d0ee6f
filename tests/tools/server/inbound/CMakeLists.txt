waybill_add_test(inbound COMMAND ${PYTEST} -p message_fixtures ${CMAKE_CURRENT_SOURCE_DIR} JOURNALS sqlite kafka
  ENVIRONMENT PYTHONPATH=tools/benchmarks:tests/tools/server/archive:tests/tools/server/messages:tests/actors/executors/file_transfer)
