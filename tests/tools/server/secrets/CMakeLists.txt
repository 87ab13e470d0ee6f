# Tests the rotation of WAYBILL_SECRET against real servers.
waybill_test_program(secrets waybill_journal test_support)
target_sources(test_secrets PRIVATE ../../../cluster/layout.cpp ../../../cluster/three_node_cluster.cpp)
add_dependencies(test_secrets waybill)

waybill_add_suites(secrets SUITES rotation JOURNALS sqlite kafka)
waybill_add_suites(secrets SUITES rolling_rotation NEEDS_KAFKA)
