waybill_add_test(archive COMMAND ${PYTEST} ${CMAKE_CURRENT_SOURCE_DIR}/archive_test.py JOURNALS sqlite kafka)
waybill_add_test(archive_restore COMMAND ${PYTEST} ${CMAKE_CURRENT_SOURCE_DIR}/restore_test.py JOURNALS sqlite kafka)
waybill_add_test(export COMMAND ${PYTEST} ${CMAKE_CURRENT_SOURCE_DIR}/export_test.py JOURNALS sqlite kafka)
