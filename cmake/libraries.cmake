# Makes the libraries that users link, from the objects of an internal archive:
#
#   target NAME_shared, also Tenon::EXPORT_AS          libNAME.so
#   target NAME_static, also Tenon::EXPORT_AS_static   libNAME.a
#
# Both define `tenon_` names only, so a program is free to have its own `fail` or `format`.

function(tenon_shared_library target objects)
  set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
  add_library(${target} SHARED ${objects})
  target_link_libraries(${target} PRIVATE ${system_libraries})
  target_link_options(${target} PRIVATE "LINKER:--version-script=${exports}"
                      LINKER:--exclude-libs,ALL)
  if(NOT TENON_ASAN AND NOT TENON_TSAN) # Clang leaves a sanitizer's own symbols to the program.
    target_link_options(${target} PRIVATE LINKER:--no-undefined)
  endif()
  set_target_properties(${target} PROPERTIES LINK_DEPENDS ${exports}
                        SOVERSION ${PROJECT_VERSION_MAJOR}
                        BUILD_RPATH_USE_ORIGIN ON)
endfunction()

# An archive cannot hide what its members share, so they are first linked into one object.
function(tenon_static_library target objects)
  set(whole ${CMAKE_CURRENT_BINARY_DIR}/internal/${target}.o)
  add_custom_command(
    OUTPUT ${whole}
    COMMAND ${CMAKE_LINKER} -r -o ${whole} ${objects}
    COMMAND ${CMAKE_OBJCOPY} --localize-hidden --wildcard --keep-global-symbol=tenon_* ${whole}
    DEPENDS ${objects}
    COMMENT "Hiding the private names of ${target}"
    COMMAND_EXPAND_LISTS VERBATIM)
  add_library(${target} STATIC ${whole})
  target_link_libraries(${target} INTERFACE ${system_libraries})
  set_target_properties(${target} PROPERTIES LINKER_LANGUAGE C)
endfunction()

function(tenon_public_libraries name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "FROM;EXPORT_AS" "")
  tenon_shared_library(${name}_shared $<TARGET_OBJECTS:${arg_FROM}>)
  tenon_static_library(${name}_static $<TARGET_OBJECTS:${arg_FROM}>)
  set(targets ${name}_shared ${name}_static)
  set(exported_names ${arg_EXPORT_AS} ${arg_EXPORT_AS}_static)
  foreach(target exported IN ZIP_LISTS targets exported_names)
    add_dependencies(${target} ${arg_FROM})
    add_library(Tenon::${exported} ALIAS ${target})
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} EXPORT_NAME ${exported})
    target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                               $<BUILD_INTERFACE:${DLPACK_INCLUDE_DIR}>)
  endforeach()
endfunction()
