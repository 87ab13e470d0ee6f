set(python_path PYTHONPATH=tools/benchmarks:tools/clients/python:tests/docs:tests/tools/clients:tests/tools/server/archive)
foreach(language python typescript)
  waybill_add_test(clients.workflows.${language}
    COMMAND ${PYTEST} ${CMAKE_CURRENT_SOURCE_DIR}/workflows_test.py -k ${language} ENVIRONMENT ${python_path})
endforeach()
waybill_add_test(clients.order_flow COMMAND ${PYTEST} ${CMAKE_CURRENT_SOURCE_DIR}/order_flow_test.py
  JOURNALS sqlite kafka ENVIRONMENT ${python_path})
