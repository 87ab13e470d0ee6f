include(${PROJECT_SOURCE_DIR}/tools/cmake/NodePackages.cmake)
waybill_node_packages()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*)
add_custom_command(
  OUTPUT files.cpp
  COMMAND ${NODE} ${CMAKE_CURRENT_SOURCE_DIR}/embed.mjs files.cpp
  DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/packages.stamp embed.mjs tsconfig.json ${sources}
  COMMENT "Bundling the dashboard")

add_library(waybill_dashboard STATIC ${CMAKE_CURRENT_BINARY_DIR}/files.cpp)
target_include_directories(waybill_dashboard PUBLIC ${PROJECT_SOURCE_DIR})
