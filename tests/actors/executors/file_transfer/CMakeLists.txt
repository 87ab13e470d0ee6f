# The transports do not depend on the journal, so this runs on SQLite only.
waybill_add_test(file_transfer COMMAND ${PYTEST} ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(file_transfer PROPERTIES TIMEOUT 600)
