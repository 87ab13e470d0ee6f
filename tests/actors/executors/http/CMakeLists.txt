waybill_test_program(http_delivery test_support)
add_dependencies(test_http_delivery waybill)
waybill_add_test(http_delivery COMMAND test_http_delivery JOURNALS sqlite kafka)

# DNS, TLS and the proxy do not depend on the journal, so these run on SQLite only.
waybill_add_test(http_delivery.network COMMAND ${PYTEST} ${CMAKE_CURRENT_SOURCE_DIR}
  ENVIRONMENT FAKE_NETWORK=$<TARGET_FILE:fake_network>)
