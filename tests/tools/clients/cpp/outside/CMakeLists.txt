cmake_minimum_required(VERSION 4.4)
project(outside LANGUAGES CXX)

# waybill has a module of the same name, and must not include this one.
file(WRITE ${PROJECT_BINARY_DIR}/modules/Dependencies.cmake "message(FATAL_ERROR \"waybill included this\")")
list(APPEND CMAKE_MODULE_PATH ${PROJECT_BINARY_DIR}/modules)

if(FETCH)
  include(FetchContent)
  FetchContent_Declare(waybill ${FETCH})
  FetchContent_MakeAvailable(waybill)
else()
  find_package(waybill 0.1 REQUIRED)
endif()

add_executable(embedded embedded.cpp)
target_link_libraries(embedded PRIVATE waybill::engine)

add_executable(remote remote.cpp)
target_link_libraries(remote PRIVATE waybill::client)

add_executable(workflow workflow.cpp)
target_link_libraries(workflow PRIVATE waybill::engine)
