waybill_test_program(history test_support)
add_dependencies(test_history waybill)
waybill_add_test(history COMMAND test_history JOURNALS sqlite kafka)
