waybill_test_program(shards test_support)
add_dependencies(test_shards waybill)
waybill_add_suites(shards JOURNALS sqlite kafka)
