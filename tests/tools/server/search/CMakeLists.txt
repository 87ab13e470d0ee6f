add_library(shifted_clock MODULE shifted_clock.cpp)
# The commands that the server runs load it too, and they have no sanitizer runtime.
target_compile_options(shifted_clock PRIVATE ${WAYBILL_WARNINGS} -fno-sanitize=all)

waybill_add_test(search COMMAND ${PYTEST} -p message_fixtures ${CMAKE_CURRENT_SOURCE_DIR} JOURNALS sqlite kafka
  ENVIRONMENT WAYBILL_SHIFTED_CLOCK=$<TARGET_FILE:shifted_clock>
  PYTHONPATH=tools/benchmarks:tests/tools/server/archive:tests/tools/server/messages:tests/tools/server/search)
