include(${CMAKE_CURRENT_LIST_DIR}/IncludeOrder.cmake)

set(WAYBILL_WARNINGS -Wall -Wextra -Wno-missing-field-initializers)
# A unity build includes the sources, so g++ treats their file-local types as header types.
list(APPEND WAYBILL_WARNINGS $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
# Debian's Abseil includes <ciso646>, which emits a #warning.
list(APPEND WAYBILL_WARNINGS -Wno-cpp)
if(WAYBILL_WERROR)
  list(APPEND WAYBILL_WARNINGS -Werror)
endif()

# waybill_layer(NAME [EXCEPT regex] [NEVER_INCLUDES prefix...])
# Makes the static library waybill_NAME of the sources in and below the current directory, except in those that have
# their own CMakeLists.txt. Fails if a source includes a header against the include order, or one that starts
# with a NEVER_INCLUDES prefix.
function(waybill_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "EXCEPT" "NEVER_INCLUDES")
  file(GLOB_RECURSE files RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS "*.[ch]pp")
  file(GLOB_RECURSE nested RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS CMakeLists.txt)
  list(REMOVE_ITEM nested CMakeLists.txt)
  list(TRANSFORM nested REPLACE "(.*)CMakeLists.txt" "^\\1")
  foreach(pattern IN LISTS nested layer_EXCEPT)
    list(FILTER files EXCLUDE REGEX ${pattern})
  endforeach()
  add_library(waybill_${name} STATIC ${files})
  set_target_properties(waybill_${name} PROPERTIES LINKER_LANGUAGE CXX)
  target_compile_options(waybill_${name} PRIVATE ${WAYBILL_WARNINGS})
  target_link_libraries(waybill_${name} PUBLIC waybill_schemas)

  foreach(file IN LISTS files)
    waybill_check_include_order(${CMAKE_CURRENT_SOURCE_DIR}/${file})
  endforeach()
  if(layer_NEVER_INCLUDES)
    list(JOIN layer_NEVER_INCLUDES "|" forbidden)
    foreach(file IN LISTS files)
      file(STRINGS ${file} found REGEX "^#include [<\"](${forbidden})")
      if(found)
        message(SEND_ERROR "${file} breaks the layers of docs/architecture.md: ${found}")
      endif()
    endforeach()
  endif()
endfunction()
