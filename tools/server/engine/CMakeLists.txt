waybill_layer(engine)
target_link_libraries(waybill_engine
  PUBLIC waybill_actors waybill_executors waybill_projections
  PRIVATE waybill_archive waybill_cluster CURL::libcurl OpenSSL::Crypto)
