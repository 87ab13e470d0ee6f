# The npm packages of the peers contain C++ sources.
waybill_layer(bench EXCEPT ^peers/ NEVER_INCLUDES tools/cli/ tools/server/engine/)
target_link_libraries(waybill_bench PUBLIC waybill_library PRIVATE waybill_actors waybill_client waybill_executors waybill_http)
