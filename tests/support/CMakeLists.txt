file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(test_support STATIC ${sources})
target_compile_options(test_support PRIVATE ${WAYBILL_WARNINGS} -O0)
add_dependencies(test_support fake_network)
target_compile_definitions(test_support PRIVATE WAYBILL_PROGRAM="${PROJECT_BINARY_DIR}/waybill"
  PUBLIC FAKE_NETWORK_DIRECTORY="${CMAKE_CURRENT_BINARY_DIR}/fake_network")
target_link_libraries(test_support
  PUBLIC test_main waybill_events Boost::json Threads::Threads
  PRIVATE CURL::libcurl PkgConfig::rdkafka)

# Runs before any test that needs Kafka. The broker is left running, since it may have been started by
# someone else; tools/test stops a broker that it started.
waybill_add_test(kafka_broker COMMAND sh -c [[test -n "$WAYBILL_TEST_KAFKA" || exec tools/kafka start]])
# It runs first and alone. Otherwise the tests that need two slots find them free only at the end.
set_tests_properties(kafka_broker PROPERTIES FIXTURES_SETUP kafka RUN_SERIAL TRUE COST 10000)
