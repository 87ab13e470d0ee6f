set(environment PYTHONPATH=tools/benchmarks:tools/clients/python:tests/tools/server/archive)
waybill_add_test(sources.exactly_once COMMAND ${PYTEST} ${CMAKE_CURRENT_SOURCE_DIR}/exactly_once_test.py
  JOURNALS sqlite kafka NEEDS_KAFKA ENVIRONMENT ${environment})
waybill_add_test(sources.records COMMAND ${PYTEST} ${CMAKE_CURRENT_SOURCE_DIR}/records_test.py
  JOURNALS sqlite kafka NEEDS_KAFKA ENVIRONMENT ${environment})
waybill_add_test(sources.offsets COMMAND ${PYTEST} ${CMAKE_CURRENT_SOURCE_DIR}/offsets_test.py
  JOURNALS sqlite kafka NEEDS_KAFKA ENVIRONMENT ${environment})
waybill_add_test(sources.settings COMMAND ${PYTEST} ${CMAKE_CURRENT_SOURCE_DIR}/settings_test.py
  ENVIRONMENT ${environment})
