add_library(fake_network MODULE fake_network.cpp)
target_compile_options(fake_network PRIVATE ${WAYBILL_WARNINGS})
