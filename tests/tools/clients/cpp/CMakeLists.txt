waybill_test(library waybill::engine test_support)
add_dependencies(test_library waybill)

# The settings with which another build compiles the same objects as this one, and so hits ccache.
string(TOUPPER "${CMAKE_BUILD_TYPE}" type)
set(settings "set(WAYBILL_WERROR ${WAYBILL_WERROR} CACHE BOOL \"\")\n")
foreach(name BUILD_TYPE CXX_COMPILER CXX_FLAGS CXX_FLAGS_${type} EXE_LINKER_FLAGS UNITY_BUILD UNITY_BUILD_BATCH_SIZE
    INTERPROCEDURAL_OPTIMIZATION)
  if(DEFINED CMAKE_${name})
    string(APPEND settings "set(CMAKE_${name} [[${CMAKE_${name}}]] CACHE STRING \"\")\n")
  endif()
endforeach()
file(CONFIGURE OUTPUT settings.cmake CONTENT "${settings}")

foreach(mode installed fetched)
  waybill_add_test(library.${mode}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/build-outside ${mode} ${PROJECT_BINARY_DIR} ${CMAKE_CXX_COMPILER_LAUNCHER})
endforeach()
waybill_add_test(package COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/try-package ${PROJECT_BINARY_DIR})
set_tests_properties(library.installed package PROPERTIES RESOURCE_LOCK install_manifest)
waybill_add_test(quickstart COMMAND ${PROJECT_SOURCE_DIR}/tools/quickstart)
