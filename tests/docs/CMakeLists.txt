waybill_add_test(docs COMMAND tools/python -m pytest ${CMAKE_CURRENT_SOURCE_DIR})
