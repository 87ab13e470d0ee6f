include(${PROJECT_SOURCE_DIR}/tools/cmake/NodePackages.cmake)
waybill_node_packages()
# Node finds packages from the script's directory.
configure_file(validate_asyncapi.mjs validate_asyncapi.mjs COPYONLY)
add_custom_target(test_topics ALL DEPENDS packages.stamp)

waybill_add_test(topics.asyncapi COMMAND ${NODE} ${CMAKE_CURRENT_BINARY_DIR}/validate_asyncapi.mjs schemas/asyncapi.yaml)
set(python_path PYTHONPATH=tools/benchmarks:tests/tools/server/archive)
waybill_add_test(topics.content COMMAND ${PYTEST} ${CMAKE_CURRENT_SOURCE_DIR}/content_test.py
  JOURNALS sqlite kafka ENVIRONMENT ${python_path})
waybill_add_test(topics.watch COMMAND ${PYTEST} ${CMAKE_CURRENT_SOURCE_DIR}/watch_test.py ENVIRONMENT ${python_path})
