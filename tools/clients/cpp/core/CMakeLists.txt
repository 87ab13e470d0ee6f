waybill_layer(client NEVER_INCLUDES caf/ sqlite3 librdkafka projections/)
target_link_libraries(waybill_client PUBLIC waybill_events PRIVATE CURL::libcurl Threads::Threads)
