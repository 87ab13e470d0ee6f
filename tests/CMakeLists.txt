find_package(Boost 1.81 REQUIRED COMPONENTS json unit_test_framework)

add_library(test_main STATIC main.cpp)
target_compile_definitions(test_main PUBLIC BOOST_TEST_DYN_LINK)
target_link_libraries(test_main PUBLIC Boost::unit_test_framework)

set(PYTEST tools/python -m pytest -q -p no:cacheprovider)

# waybill_test_program(NAME library...) builds test_NAME from the sources in the current directory.
function(waybill_test_program name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(test_${name} ${sources})
  # Optimising the test cases would double the build time without speeding up the code under test.
  target_compile_options(test_${name} PRIVATE ${WAYBILL_WARNINGS} -O0)
  target_link_libraries(test_${name} PRIVATE test_main ${ARGN})
endfunction()

# waybill_add_test(NAME COMMAND argument... [JOURNALS journal...] [NEEDS_KAFKA] [ENVIRONMENT name=value...])
# Registers a test that runs in the root of the checkout. With JOURNALS, registers NAME.JOURNAL for each one.
function(waybill_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg NEEDS_KAFKA "" "COMMAND;JOURNALS;ENVIRONMENT")
  list(GET arg_COMMAND 0 program)
  # A C++ test program has the server's path compiled in; a script gets it from the environment.
  if(NOT TARGET ${program})
    list(PREPEND arg_ENVIRONMENT WAYBILL_BIN=$<TARGET_FILE:waybill> PYTHONPATH=tools/benchmarks)
  endif()
  set(tests ${name})
  if(arg_JOURNALS)
    list(TRANSFORM arg_JOURNALS PREPEND ${name}. OUTPUT_VARIABLE tests)
  endif()

  foreach(test journal IN ZIP_LISTS tests arg_JOURNALS)
    add_test(NAME ${test} COMMAND ${arg_COMMAND} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_property(TEST ${test} PROPERTY ENVIRONMENT ${arg_ENVIRONMENT})
    if(journal)
      set_property(TEST ${test} APPEND PROPERTY ENVIRONMENT WAYBILL_TEST_JOURNAL=${journal})
      set_tests_properties(${test} PROPERTIES LABELS ${journal} TIMEOUT 600)
    endif()
    if(arg_NEEDS_KAFKA OR "${journal}" STREQUAL "kafka")
      set_tests_properties(${test} PROPERTIES LABELS kafka FIXTURES_REQUIRED kafka)
    endif()
  endforeach()
endfunction()

# waybill_add_suites(NAME [SUITES suite...] [JOURNALS journal...] [NEEDS_KAFKA])
# Registers each suite of test_NAME as NAME.SUITE, so that ctest runs them in parallel.
# SUITES defaults to the TOPIC of each TOPIC_test.cpp in the current directory.
function(waybill_add_suites name)
  cmake_parse_arguments(PARSE_ARGV 1 arg NEEDS_KAFKA "" "SUITES;JOURNALS")
  if(NOT arg_SUITES)
    file(GLOB arg_SUITES RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *_test.cpp)
    list(TRANSFORM arg_SUITES REPLACE "_test\\.cpp$" "")
  endif()
  if(arg_NEEDS_KAFKA)
    set(options NEEDS_KAFKA)
  endif()
  foreach(suite IN LISTS arg_SUITES)
    waybill_add_test(${name}.${suite} COMMAND test_${name} --run_test=${suite} JOURNALS ${arg_JOURNALS} ${options})
  endforeach()
endfunction()

# waybill_test(NAME library...) builds test_NAME and registers it as the test NAME.
function(waybill_test name)
  waybill_test_program(${name} ${ARGN})
  waybill_add_test(${name} COMMAND test_${name})
endfunction()

file(GLOB_RECURSE list_files RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS CMakeLists.txt)
# `outside` is a separate project.
list(FILTER list_files EXCLUDE REGEX "^CMakeLists|/outside/")
foreach(list_file IN LISTS list_files)
  cmake_path(GET list_file PARENT_PATH directory)
  add_subdirectory(${directory})
endforeach()
