cmake_minimum_required(VERSION 4.4)
project(waybill VERSION 0.1.0 LANGUAGES CXX DESCRIPTION "An event-sourced task server")

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "waybill needs GCC 16, and ${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_VERSION}. "
    "Set CXX to another compiler, and use an empty build directory.")
endif()

option(WAYBILL_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(WAYBILL_WERROR "Make warnings errors" ${PROJECT_IS_TOP_LEVEL})

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
# There are no modules, and looking for them would read every source twice.
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/tools/cmake)

# By path, since a project that fetches this one may have modules of the same names.
include(tools/cmake/Dependencies.cmake)
include(tools/cmake/Layers.cmake)

add_subdirectory(schemas)
add_subdirectory(events)
add_subdirectory(projections)
add_subdirectory(actors)
add_subdirectory(tools)
if(PROJECT_IS_TOP_LEVEL)
  include(tools/cmake/Install.cmake)
else()
  # Another project builds only what it links.
  set_directory_properties(PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
if(WAYBILL_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
