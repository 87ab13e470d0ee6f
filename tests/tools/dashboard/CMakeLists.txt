include(${PROJECT_SOURCE_DIR}/tools/cmake/NodePackages.cmake)
waybill_node_packages()

file(GLOB sources CONFIGURE_DEPENDS *.ts)
file(GLOB_RECURSE client_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tools/clients/typescript/src/*.ts)
add_custom_command(
  OUTPUT dashboard_test.mjs cluster_test.mjs accessibility_test.mjs
  COMMAND node_modules/.bin/esbuild dashboard_test=${CMAKE_CURRENT_SOURCE_DIR}/main.ts
    cluster_test=${CMAKE_CURRENT_SOURCE_DIR}/cluster.ts accessibility_test=${CMAKE_CURRENT_SOURCE_DIR}/accessibility.ts
    --bundle --packages=external --platform=node --format=esm
    --sourcemap --log-level=warning --outdir=. --out-extension:.js=.mjs
  DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/packages.stamp ${sources} ${client_sources})
add_custom_target(test_dashboard ALL DEPENDS dashboard_test.mjs waybill)

waybill_add_test(dashboard COMMAND ${NODE} --enable-source-maps dashboard_test.mjs)
set_tests_properties(dashboard PROPERTIES WORKING_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}
  # The longest test, so it starts early.
  COST 900 TIMEOUT 1200)
waybill_add_test(dashboard.accessibility
  COMMAND ${NODE} --enable-source-maps ${CMAKE_CURRENT_BINARY_DIR}/accessibility_test.mjs)
waybill_add_test(dashboard.cluster COMMAND ${NODE} --enable-source-maps ${CMAKE_CURRENT_BINARY_DIR}/cluster_test.mjs
  JOURNALS kafka)
