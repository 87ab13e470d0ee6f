waybill_layer(journal NEVER_INCLUDES actors/ projections/ tools/ caf/ boost/beast)
target_sources(waybill_journal PRIVATE ../support/database.cpp)
target_link_libraries(waybill_journal PUBLIC waybill_events PRIVATE SQLite3::SQLite3 PkgConfig::lz4 PkgConfig::rdkafka absl::cleanup Threads::Threads)
