# Builds the runtime library, the compiler library, the `tenon` command and the unit tests.
# Sources are found by folder, so adding a file needs no change here.
cmake_minimum_required(VERSION 3.20)
project(tenon VERSION 0.1.0 LANGUAGES C)

option(TENON_WERROR "Treat warnings as errors" OFF)
option(TENON_ASAN "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(TENON_TSAN "Build with ThreadSanitizer" OFF)
option(TENON_TESTS "Build the unit tests, which need cmocka" ON)
option(TENON_SHARED "Build the compiler as a shared library too" ON)
option(TENON_PYTHON "Build the Python package, which needs Python's headers" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Debug, Release or RelWithDebInfo" FORCE)
endif()
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(cmake/flags.cmake)
include(cmake/embed.cmake)

find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)
include_directories(src include ${PROJECT_BINARY_DIR}/generated)
include_directories(SYSTEM ${DLPACK_INCLUDE_DIR})

file(GLOB_RECURSE runtime_sources CONFIGURE_DEPENDS src/runtime/*.c)
file(GLOB command_sources CONFIGURE_DEPENDS src/cli/*.c)
file(GLOB_RECURSE compiler_sources CONFIGURE_DEPENDS src/*.c)
list(REMOVE_ITEM compiler_sources ${runtime_sources} ${command_sources} "")
file(GLOB embedded_files CONFIGURE_DEPENDS src/runtime/embed/* src/ops/*.tns src/tools/*.tns
     src/tools/page/*)

# Makes libNAME.so from the objects of the given static libraries. It exports `tenon_` names only.
function(tenon_shared_library name)
  set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
  add_library(${name}_shared SHARED)
  foreach(library IN LISTS ARGN)
    target_sources(${name}_shared PRIVATE $<TARGET_OBJECTS:${library}>)
    target_link_libraries(${name}_shared PRIVATE ${library})
  endforeach()
  target_link_options(${name}_shared PRIVATE LINKER:--version-script=${exports})
  if(NOT TENON_ASAN AND NOT TENON_TSAN) # Clang leaves a sanitizer's own symbols to the program.
    target_link_options(${name}_shared PRIVATE LINKER:--no-undefined)
  endif()
  set_target_properties(${name}_shared PROPERTIES OUTPUT_NAME ${name} LINK_DEPENDS ${exports})
endfunction()

add_library(tenon_runtime STATIC ${runtime_sources})
target_link_libraries(tenon_runtime PUBLIC m Threads::Threads ${CMAKE_DL_LIBS})
tenon_shared_library(tenon_runtime tenon_runtime)

add_library(tenon_compiler STATIC ${compiler_sources})
set_target_properties(tenon_compiler PROPERTIES OUTPUT_NAME tenon)
target_link_libraries(tenon_compiler PUBLIC tenon_runtime ZLIB::ZLIB)
tenon_embed(tenon_compiler ${embedded_files})
if(TENON_SHARED)
  tenon_shared_library(tenon tenon_compiler tenon_runtime)
endif()

add_executable(tenon ${command_sources})
target_link_libraries(tenon PRIVATE tenon_compiler)

if(TENON_PYTHON)
  include(cmake/python.cmake)
endif()

if(TENON_TESTS)
  enable_testing()
  include(cmake/tests.cmake)
endif()
