set(python_path PYTHONPATH=tools/benchmarks:tools/clients/python)
foreach(language python typescript)
  waybill_add_test(clients.${language} COMMAND tools/python ${CMAKE_CURRENT_SOURCE_DIR}/clients_test.py ${language}
    ENVIRONMENT ${python_path})
endforeach()
waybill_add_test(clients.asyncio COMMAND tools/python ${CMAKE_CURRENT_SOURCE_DIR}/asyncio_test.py
  ENVIRONMENT ${python_path})
