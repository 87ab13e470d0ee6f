add_executable(example_consumer consumer.cpp)
set_target_properties(example_consumer PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_compile_options(example_consumer PRIVATE ${WAYBILL_WARNINGS})
target_link_libraries(example_consumer PRIVATE waybill_schemas PkgConfig::rdkafka)
