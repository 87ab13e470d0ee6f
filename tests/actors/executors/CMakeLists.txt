waybill_test(executor_json waybill_executors Boost::json)
