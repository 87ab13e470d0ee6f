include(${PROJECT_SOURCE_DIR}/tools/cmake/NodePackages.cmake)
waybill_node_packages()

file(GLOB sources CONFIGURE_DEPENDS *.ts)
add_custom_command(
  OUTPUT sign_on_test.mjs
  COMMAND node_modules/.bin/esbuild ${CMAKE_CURRENT_SOURCE_DIR}/browser-test.ts --bundle --packages=external
    --platform=node --format=esm --sourcemap --log-level=warning --outfile=sign_on_test.mjs
  DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/packages.stamp ${sources})
add_custom_target(test_sign_on ALL DEPENDS sign_on_test.mjs waybill)

waybill_add_test(sign_on.browser COMMAND ${NODE} --enable-source-maps ${CMAKE_CURRENT_BINARY_DIR}/sign_on_test.mjs)
waybill_add_test(sign_on.sessions COMMAND ${PYTEST} ${CMAKE_CURRENT_SOURCE_DIR}/sessions_test.py JOURNALS sqlite kafka
  ENVIRONMENT PYTHONPATH=tools/benchmarks:tests/tools/server/archive)
