# Tests a real server under signals, concurrent access changes, corrupt views and read-only storage.
waybill_test_program(server test_support waybill_projections)
target_sources(test_server PRIVATE ../../projections/view_scenario.cpp)
add_dependencies(test_server waybill)

waybill_add_suites(server JOURNALS sqlite)
waybill_add_suites(server SUITES reauthorization view_rebuild JOURNALS kafka)
