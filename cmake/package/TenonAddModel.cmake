# Compiles a model as part of a build, into a library that other targets link:
#
#   tenon_add_model(<target> <model> | <entry>=<model>...
#                   [STATIC | SHARED]       by default, as BUILD_SHARED_LIBS says
#                   [NAME <name>]           of the header and its functions; by default the target's
#                   [TARGET <target>]       as for --target
#                   [OPTIONS <flag>...]     more flags for `tenon compile`
#                   [DEPENDS <file>...])    what else it reads, such as external weights
#
#   tenon_add_model(digits digits.onnx)
#   target_link_libraries(app PRIVATE digits)    # and #include "digits.h"
#
# Paths are relative to the current source folder.
cmake_policy(VERSION 3.21)

# Native code would suit the machine that builds, not the one that the project is for.
function(_tenon_default_target result)
  if(NOT CMAKE_CROSSCOMPILING)
    set(${result} native PARENT_SCOPE)
  elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
    set(${result} aarch64 PARENT_SCOPE)
  elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|amd64)$")
    set(${result} portable PARENT_SCOPE)
  else()
    set(${result} c PARENT_SCOPE)
  endif()
endfunction()

# The project's C compiler, with the arguments that say what it builds for. Its other flags stay
# behind: warnings, -flto and -ffast-math do not suit generated code.
function(_tenon_compiler_flags result)
  if(NOT CMAKE_C_COMPILER)
    if(CMAKE_CROSSCOMPILING)
      message(FATAL_ERROR "tenon_add_model needs the C cross compiler; set CMAKE_C_COMPILER")
    endif()
    set(${result} "" PARENT_SCOPE)
    return()
  endif()

  set(words)
  if(CMAKE_CROSSCOMPILING)
    separate_arguments(words UNIX_COMMAND "${CMAKE_C_FLAGS}")
    list(FILTER words INCLUDE REGEX "^(-m|--(sysroot|target|gcc-toolchain)=)")
  endif()
  foreach(setting TARGET EXTERNAL_TOOLCHAIN)
    if(CMAKE_C_COMPILER_${setting} AND CMAKE_C_COMPILE_OPTIONS_${setting})
      list(APPEND words "${CMAKE_C_COMPILE_OPTIONS_${setting}}${CMAKE_C_COMPILER_${setting}}")
    endif()
  endforeach()
  if(CMAKE_SYSROOT)
    list(APPEND words "--sysroot=${CMAKE_SYSROOT}")
  endif()
  list(TRANSFORM words REPLACE ".+" "'\\0'")
  string(JOIN " " command "'${CMAKE_C_COMPILER}'" ${CMAKE_C_COMPILER_ARG1} ${words})
  set(${result} --cross-compiler "${command}" PARENT_SCOPE)
endfunction()

function(tenon_add_model target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "STATIC;SHARED" "NAME;TARGET" "OPTIONS;DEPENDS")
  if(NOT arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "tenon_add_model(${target}) names no model: give a file, or ENTRY=FILE")
  elseif(arg_STATIC AND arg_SHARED)
    message(FATAL_ERROR "tenon_add_model(${target}) takes STATIC or SHARED, not both")
  elseif("NAME" IN_LIST arg_KEYWORDS_MISSING_VALUES OR "TARGET" IN_LIST arg_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "tenon_add_model(${target}) needs a value after NAME and after TARGET")
  endif()
  if(NOT DEFINED arg_NAME)
    string(MAKE_C_IDENTIFIER ${target} arg_NAME)
  endif()
  if(NOT DEFINED arg_TARGET)
    _tenon_default_target(arg_TARGET)
  endif()
  _tenon_compiler_flags(compiler_flags)
  if(arg_SHARED OR (BUILD_SHARED_LIBS AND NOT arg_STATIC))
    set(kind SHARED)
    set(suffix so)
  else()
    set(kind STATIC)
    set(suffix a)
  endif()

  set(operands)
  set(models)
  foreach(operand IN LISTS arg_UNPARSED_ARGUMENTS)
    string(REGEX MATCH "^([A-Za-z_][A-Za-z0-9_]*=)?(.*)$" _ "${operand}")
    cmake_path(ABSOLUTE_PATH CMAKE_MATCH_2 NORMALIZE OUTPUT_VARIABLE model)
    list(APPEND operands "${CMAKE_MATCH_1}${model}")
    list(APPEND models "${model}")
  endforeach()

  # The header is copied only when it changes, so retraining recompiles none of the project.
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/tenon_models/${target}")
  set(stem "${folder}/lib${arg_NAME}")
  set(header "${folder}/include/${arg_NAME}.h")
  file(MAKE_DIRECTORY "${folder}/include")
  add_custom_command(
    OUTPUT "${stem}.${suffix}"
    BYPRODUCTS "${stem}.h" "${header}"
    COMMAND Tenon::tenon compile ${operands} -o "${stem}.${suffix}" --name "${arg_NAME}"
            --target "${arg_TARGET}" ${compiler_flags} ${arg_OPTIONS}
    COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${stem}.h" "${header}"
    DEPENDS ${models} ${arg_DEPENDS} "$<TARGET_FILE:Tenon::tenon>"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    COMMENT "Compiling the model ${target}"
    VERBATIM)
  add_custom_target(${target}_compile ALL DEPENDS "${stem}.${suffix}")

  add_library(${target} ${kind} IMPORTED GLOBAL)
  add_dependencies(${target} ${target}_compile)
  set_target_properties(${target} PROPERTIES
                        IMPORTED_LOCATION "${stem}.${suffix}"
                        IMPORTED_NO_SONAME ON
                        INTERFACE_INCLUDE_DIRECTORIES "${folder}/include")
  if(kind STREQUAL "STATIC")
    target_link_libraries(${target} INTERFACE m pthread ${CMAKE_DL_LIBS})
  endif()
endfunction()
