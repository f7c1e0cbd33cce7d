# Builds the runtime library, the compiler library, the `tenon` command and the unit tests.
# Sources are found by folder, so adding a file needs no change here.
cmake_minimum_required(VERSION 3.21)
project(tenon VERSION 0.1.0 LANGUAGES C # the command and every package take the version from here
        DESCRIPTION "Compiles trained models and tensor programs to native libraries")

option(TENON_WERROR "Treat warnings as errors" OFF)
option(TENON_ASAN "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(TENON_TSAN "Build with ThreadSanitizer" OFF)
option(TENON_TESTS "Build the unit tests, which need cmocka" ${PROJECT_IS_TOP_LEVEL})
option(TENON_PYTHON "Build the Python package, which needs Python's headers" OFF)
option(TENON_INSTALL "Define what is installed and packaged" ${PROJECT_IS_TOP_LEVEL})

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Debug, Release or RelWithDebInfo" FORCE)
endif()
set(CMAKE_EXPORT_COMPILE_COMMANDS ${PROJECT_IS_TOP_LEVEL})

include(cmake/dependencies.cmake)
include(cmake/flags.cmake)
include(cmake/embed.cmake)
include(cmake/libraries.cmake)

include_directories(src include ${PROJECT_BINARY_DIR}/generated)
include_directories(SYSTEM ${DLPACK_INCLUDE_DIR})

file(GLOB_RECURSE runtime_sources CONFIGURE_DEPENDS src/runtime/*.c)
# The libraries of built-in functions serve the interpreter; an artifact carries its own.
foreach(source ${runtime_sources})
  file(STRINGS ${source} table REGEX "^TENON_LIBRARY\\(")
  if(table)
    list(REMOVE_ITEM runtime_sources ${source})
  endif()
endforeach()
file(GLOB command_sources CONFIGURE_DEPENDS src/cli/*.c)
file(GLOB_RECURSE compiler_sources CONFIGURE_DEPENDS src/*.c)
list(REMOVE_ITEM compiler_sources ${runtime_sources} ${command_sources} "")
file(GLOB embedded_files CONFIGURE_DEPENDS src/runtime/embed/* src/ops/*.tns src/tools/*.tns
     src/tools/page/*)

# These two archives hide nothing. They are for the command and the unit tests.
add_library(tenon_runtime STATIC ${runtime_sources})
target_link_libraries(tenon_runtime PUBLIC ${system_libraries})
add_library(tenon_compiler STATIC ${compiler_sources})
target_link_libraries(tenon_compiler PUBLIC tenon_runtime ZLIB::ZLIB)
tenon_embed(tenon_compiler ${embedded_files})
tenon_list_embedded(ops/files.inc "/src/ops/[^/]*$" ${embedded_files})
set_target_properties(tenon_runtime tenon_compiler PROPERTIES ARCHIVE_OUTPUT_DIRECTORY internal)

tenon_public_libraries(tenon_runtime FROM tenon_runtime EXPORT_AS runtime)
tenon_public_libraries(tenon FROM tenon_compiler EXPORT_AS compiler)
# The compiler holds no copy of the runtime, so a process has one registry and one pool.
target_link_libraries(tenon_shared PUBLIC tenon_runtime_shared PRIVATE ZLIB::ZLIB)
target_link_libraries(tenon_static INTERFACE tenon_runtime_static
                      $<BUILD_INTERFACE:ZLIB::ZLIB> $<INSTALL_INTERFACE:z>)

add_executable(tenon ${command_sources})
add_executable(Tenon::tenon ALIAS tenon)
target_link_libraries(tenon PRIVATE tenon_compiler)

include(cmake/package/TenonAddModel.cmake) # for a project that has this one as a subdirectory

if(TENON_PYTHON)
  include(cmake/python.cmake)
endif()

if(TENON_INSTALL)
  include(cmake/install.cmake)
endif()

if(TENON_TESTS)
  enable_testing()
  include(cmake/tests.cmake)
endif()
