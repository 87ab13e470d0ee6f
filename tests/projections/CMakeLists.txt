waybill_test(projections waybill_audit test_support SQLite3::SQLite3)
