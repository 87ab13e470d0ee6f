find_program(FLATC flatc REQUIRED)

set(generated ${PROJECT_BINARY_DIR}/generated)
file(GLOB schemas CONFIGURE_DEPENDS *.fbs)
foreach(schema IN LISTS schemas)
  cmake_path(GET schema STEM name)
  list(APPEND headers ${generated}/schemas/${name}_generated.h)
endforeach()

add_custom_command(
  OUTPUT ${headers}
  COMMAND ${FLATC} --cpp --cpp-std c++17 --scoped-enums --gen-object-api -o ${generated}/schemas ${schemas}
  DEPENDS ${schemas})
add_custom_target(waybill_schema_headers DEPENDS ${headers})

add_library(waybill_schemas INTERFACE)
add_dependencies(waybill_schemas waybill_schema_headers)
target_include_directories(waybill_schemas INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
target_include_directories(waybill_schemas SYSTEM INTERFACE $<BUILD_INTERFACE:${generated}>)
