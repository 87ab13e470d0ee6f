# Tests the HTTP API behaviour that does not depend on the journal.
waybill_test_program(api test_support waybill_api)
add_dependencies(test_api waybill)
waybill_add_suites(api)
set_tests_properties(api.monitoring PROPERTIES FIXTURES_REQUIRED kafka)

waybill_add_test(api.schemathesis COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/schemathesis $<TARGET_FILE:waybill>)
set_tests_properties(api.schemathesis PROPERTIES SKIP_REGULAR_EXPRESSION "SKIPPED: no network")
