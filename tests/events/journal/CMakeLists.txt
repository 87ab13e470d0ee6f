waybill_test_program(journal waybill_journal test_support SQLite3::SQLite3 PkgConfig::rdkafka)
set_target_properties(test_journal PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
waybill_add_test(journal COMMAND test_journal --run_test=!on_broker,group_members,standbys,account_follower,node_process,disk_faults --run_test=!contract/*Kafka*)
# The test simulates durability, so a real disk would only add hundreds of slow syncs.
waybill_add_test(journal_disk_faults COMMAND test_journal --run_test=disk_faults ENVIRONMENT TMPDIR=/dev/shm)
waybill_add_test(journal_kafka COMMAND test_journal --run_test=on_broker,group_members,standbys,account_follower --run_test=contract/*Kafka* NEEDS_KAFKA)
