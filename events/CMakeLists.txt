# The SQLite wrapper is compiled with the journal, so that a client does not link SQLite.
waybill_layer(events EXCEPT ^support/database
  NEVER_INCLUDES actors/ projections/ tools/ events/journal/ caf/ sqlite3 librdkafka boost/beast)
target_link_libraries(waybill_events
  PUBLIC spdlog::spdlog absl::btree absl::flat_hash_map absl::flat_hash_set absl::strings
  PRIVATE CURL::libcurl OpenSSL::Crypto PkgConfig::xxhash simdjson::simdjson ${CCTZ_LIBRARY} ${UNISTRING_LIBRARY})

add_subdirectory(journal)
add_subdirectory(as2)
