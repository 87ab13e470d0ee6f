waybill_layer(as2 NEVER_INCLUDES actors/ projections/ tools/ events/journal/ caf/)
target_link_libraries(waybill_as2 PUBLIC waybill_events PRIVATE OpenSSL::Crypto ZLIB::ZLIB)
