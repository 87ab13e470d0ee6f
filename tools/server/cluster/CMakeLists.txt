waybill_layer(cluster NEVER_INCLUDES boost/beast boost/asio caf/ sqlite3 librdkafka tools/server/api/ tools/cli/)
target_link_libraries(waybill_cluster PUBLIC waybill_actors waybill_journal PRIVATE waybill_executors CURL::libcurl)
