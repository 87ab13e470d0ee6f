waybill_test_program(end_to_end test_support)
add_dependencies(test_end_to_end waybill)

# TOPIC_test.cpp holds the suite TOPIC. Each is a test of its own on each journal, so that their waits overlap.
file(GLOB files RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *_test.cpp)
foreach(file IN LISTS files)
  string(REPLACE _test.cpp "" suite ${file})
  foreach(journal sqlite kafka)
    add_test(NAME end_to_end.${suite}.${journal} COMMAND test_end_to_end --run_test=${suite}
      WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(end_to_end.${suite}.${journal} PROPERTIES
      ENVIRONMENT WAYBILL_TEST_JOURNAL=${journal} LABELS ${journal} TIMEOUT 600)
  endforeach()
  set_tests_properties(end_to_end.${suite}.kafka PROPERTIES FIXTURES_REQUIRED kafka)
endforeach()
