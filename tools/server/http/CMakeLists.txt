waybill_layer(http NEVER_INCLUDES actors/ projections/ tools/server/api/ tools/server/engine/)
target_link_libraries(waybill_http PUBLIC waybill_events PRIVATE Boost::headers OpenSSL::SSL)
