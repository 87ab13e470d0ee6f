include(${PROJECT_SOURCE_DIR}/tools/cmake/NodePackages.cmake)
waybill_node_packages()

file(GLOB_RECURSE client_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tools/clients/typescript/src/*.ts)
add_custom_command(
  OUTPUT traced_bundle.mjs
  COMMAND node_modules/.bin/esbuild ${CMAKE_CURRENT_SOURCE_DIR}/traced_program.mjs --bundle --packages=external
    --platform=node --format=esm --log-level=warning --outfile=traced_bundle.mjs
  DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/packages.stamp traced_program.mjs ${client_sources})
add_custom_target(test_tracing ALL DEPENDS traced_bundle.mjs)

set(python_path PYTHONPATH=tools/benchmarks:tools/clients/python:tests/tools/server/archive)
waybill_add_test(tracing.propagation COMMAND ${PYTEST} ${CMAKE_CURRENT_SOURCE_DIR}/propagation_test.py
  JOURNALS sqlite kafka ENVIRONMENT ${python_path})
waybill_add_test(tracing.opentelemetry COMMAND ${PYTEST} ${CMAKE_CURRENT_SOURCE_DIR}/opentelemetry_test.py
  ENVIRONMENT ${python_path} TRACED_PROGRAM=${CMAKE_CURRENT_BINARY_DIR}/traced_bundle.mjs)
