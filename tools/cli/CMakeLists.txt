find_package(CLI11 REQUIRED)
find_library(MIMALLOC_LIBRARY mimalloc REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(waybill ${sources})
set_target_properties(waybill PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_compile_options(waybill PRIVATE ${WAYBILL_WARNINGS})
set_source_files_properties(parser.cpp PROPERTIES
  COMPILE_DEFINITIONS WAYBILL_VERSION="${PROJECT_VERSION}" SKIP_UNITY_BUILD_INCLUSION ON)

# mimalloc comes first, so that it replaces malloc. Each shared library costs every command start-up
# time, so those that nothing calls are left out.
target_link_libraries(waybill PRIVATE
  -Wl,--no-as-needed ${MIMALLOC_LIBRARY} -Wl,--as-needed CLI11::CLI11
  waybill_bench waybill_client waybill_executors)
# So that it runs where the C++ runtime is older than the compiler's, as Debian 12's is. The copy is
# hidden, so that the shared libraries keep to the one that they were built with.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  target_link_options(waybill PRIVATE -static-libstdc++ LINKER:--exclude-libs,libstdc++.a)
endif()
target_link_libraries(waybill PRIVATE waybill_api waybill_audit waybill_cluster waybill_config waybill_engine
  waybill_export)
