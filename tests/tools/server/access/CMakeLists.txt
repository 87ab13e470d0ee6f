# Tests the audit trail, roles and token expiry against a real server.
waybill_test_program(access test_support)
add_dependencies(test_access waybill)
waybill_add_suites(access JOURNALS sqlite kafka)
