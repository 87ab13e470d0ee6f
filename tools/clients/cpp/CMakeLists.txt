# The public C++ library. Its users see only the headers in include/.
waybill_layer(library EXCEPT ^engine/)
waybill_layer(embedded EXCEPT "^([^/]*$|include/)")

foreach(target waybill_library waybill_embedded)
  set_property(TARGET ${target} PROPERTY INTERFACE_LINK_LIBRARIES $<LINK_ONLY:waybill_schemas>)
endforeach()
target_include_directories(waybill_library PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_compile_features(waybill_library INTERFACE cxx_std_23)
target_link_libraries(waybill_library PRIVATE waybill_client waybill_executors)
target_link_libraries(waybill_embedded PUBLIC waybill_library PRIVATE waybill_engine waybill_task_json)

set_target_properties(waybill_library PROPERTIES EXPORT_NAME client)
set_target_properties(waybill_embedded PROPERTIES EXPORT_NAME engine)
add_library(waybill::client ALIAS waybill_library)
add_library(waybill::engine ALIAS waybill_embedded)
