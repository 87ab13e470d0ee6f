# Tests `serve --read-only`, which does not use Kafka.
waybill_test_program(read_only test_support waybill_api)
add_dependencies(test_read_only waybill)
waybill_add_suites(read_only)
