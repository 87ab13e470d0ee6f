add_test(NAME consumers COMMAND tools/python -m pytest -q -p no:cacheprovider tests/tools/consumers
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(consumers PROPERTIES LABELS kafka FIXTURES_REQUIRED kafka
  ENVIRONMENT "WAYBILL_BIN=$<TARGET_FILE:waybill>;WAYBILL_BUILD=${PROJECT_BINARY_DIR};PYTHONPATH=tools/benchmarks")
