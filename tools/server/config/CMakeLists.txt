waybill_layer(config NEVER_INCLUDES tools/cli/)
target_link_libraries(waybill_config PUBLIC waybill_api)
# It runs once, on a small file, and optimising toml++ takes long.
set_source_files_properties(toml_file.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
