# The supervisor is built into the library that starts it, so no program needs a second file beside it.
add_executable(task-supervisor supervisor.cpp)
target_include_directories(task-supervisor PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(task-supervisor PRIVATE ${WAYBILL_WARNINGS} -fno-exceptions -fno-sanitize=all)
target_link_options(task-supervisor PRIVATE -s -fno-sanitize=all -Wl,--as-needed)
set_target_properties(task-supervisor PROPERTIES UNITY_BUILD OFF)

set(image ${CMAKE_CURRENT_BINARY_DIR}/image.cpp)
add_custom_command(
  OUTPUT ${image}
  COMMAND ${CMAKE_COMMAND} -DFROM=$<TARGET_FILE:task-supervisor> -DTO=${image} -P ${CMAKE_CURRENT_SOURCE_DIR}/Embed.cmake
  DEPENDS task-supervisor Embed.cmake)
add_library(waybill_supervisor STATIC ${image})
