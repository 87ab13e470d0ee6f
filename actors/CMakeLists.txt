waybill_layer(actors NEVER_INCLUDES projections/ tools/ sqlite3 librdkafka boost/beast)
target_link_libraries(waybill_actors PUBLIC waybill_events CAF::core PRIVATE waybill_as2 Boost::headers)

add_subdirectory(executors)
