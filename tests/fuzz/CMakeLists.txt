# `run` builds the fuzzer itself, with sanitizers. This target only checks that its source compiles.
add_library(fuzz_parsers OBJECT parsers.cpp)
target_compile_options(fuzz_parsers PRIVATE ${WAYBILL_WARNINGS} -O0)
target_link_libraries(fuzz_parsers PRIVATE waybill_events)
