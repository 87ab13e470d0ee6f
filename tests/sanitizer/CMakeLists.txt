# Compiled here so that the linters see it.
add_library(c11_threads OBJECT c11_threads.cpp)
target_compile_options(c11_threads PRIVATE ${WAYBILL_WARNINGS})
