waybill_test(simulation waybill_actors waybill_journal)
# Unlike other tests, this one spends most of its time in test code, so it is optimised.
target_compile_options(test_simulation PRIVATE $<$<CONFIG:Release,RelWithDebInfo>:-O2>)
