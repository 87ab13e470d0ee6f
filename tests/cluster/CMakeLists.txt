waybill_test_program(cluster waybill_journal test_support PkgConfig::rdkafka)
add_dependencies(test_cluster waybill)
waybill_add_suites(cluster NEEDS_KAFKA)

# These start dedicated brokers.
set_tests_properties(cluster.process_faults cluster.network_faults PROPERTIES PROCESSORS 2 COST 1000)
set_tests_properties(cluster.network_faults PROPERTIES SKIP_REGULAR_EXPRESSION "SKIPPED: ")
