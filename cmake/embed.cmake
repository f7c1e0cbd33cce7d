# Makes the text of files under src/ available to a target's C code. For src/ops/sort.tns:
#
#   static const char sort[] = {
#   #include "embedded/ops/sort.tns.inc"
#   };
#
# The initialiser ends with a NUL. Run as a script, this file writes one such initialiser.

if(CMAKE_SCRIPT_MODE_FILE)
  file(READ ${INPUT} bytes HEX)
  string(REPEAT ".." 12 row)
  string(REGEX REPLACE "(${row})" "\\1\n" bytes "${bytes}")
  string(REGEX REPLACE "([0-9a-f][0-9a-f])" "'\\\\x\\1', " bytes "${bytes}")
  file(WRITE ${OUTPUT} "${bytes}0\n")
  return()
endif()

function(tenon_embed target)
  foreach(input IN LISTS ARGN)
    file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR}/src ${input})
    set(output ${PROJECT_BINARY_DIR}/generated/embedded/${name}.inc)
    add_custom_command(
      OUTPUT ${output}
      COMMAND ${CMAKE_COMMAND} -DINPUT=${input} -DOUTPUT=${output}
              -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
      DEPENDS ${input} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
      COMMENT "Embedding ${name}"
      VERBATIM)
    list(APPEND outputs ${output})
  endforeach()
  add_custom_target(tenon_embedded DEPENDS ${outputs})
  add_dependencies(${target} tenon_embedded)
endfunction()

# Writes `{"sort.tns", text},` for each of the files whose path matches.
function(tenon_list_embedded output pattern)
  list(FILTER ARGN INCLUDE REGEX ${pattern})
  foreach(input IN LISTS ARGN)
    file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR}/src ${input})
    cmake_path(GET input FILENAME name)
    string(APPEND rows "{\"${name}\", (const char[]){\n#include \"embedded/${path}.inc\"\n}},\n")
  endforeach()
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/embedded/${output} CONTENT "${rows}" @ONLY)
endfunction()
