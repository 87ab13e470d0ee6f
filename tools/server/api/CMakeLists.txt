pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)
pkg_check_modules(libjwt REQUIRED IMPORTED_TARGET libjwt)

waybill_layer(api NEVER_INCLUDES boost/beast boost/asio caf/ sqlite3 tools/cli/)
target_link_libraries(waybill_api
  PUBLIC waybill_task_json waybill_projections waybill_http waybill_engine
  PRIVATE waybill_as2 waybill_dashboard CURL::libcurl OpenSSL::Crypto PkgConfig::libjwt PkgConfig::prometheus)
