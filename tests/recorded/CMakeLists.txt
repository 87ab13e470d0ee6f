waybill_add_test(recorded COMMAND ${PYTEST} ${CMAKE_CURRENT_SOURCE_DIR})
