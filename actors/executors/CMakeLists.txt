waybill_layer(executors NEVER_INCLUDES projections/ tools/ sqlite3 caf/)
target_link_libraries(waybill_executors
  PUBLIC waybill_as2
  PRIVATE CURL::libcurl PkgConfig::libssh OpenSSL::SSL Boost::headers Threads::Threads)

add_subdirectory(command/supervisor)
target_link_libraries(waybill_executors PRIVATE waybill_supervisor)
