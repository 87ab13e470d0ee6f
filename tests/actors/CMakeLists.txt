waybill_test_program(actors test_support waybill_engine)
waybill_add_test(actors COMMAND test_actors JOURNALS sqlite kafka)
