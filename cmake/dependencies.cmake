# Finds what Tenon is built from, and says how to get whatever is missing.
set(system_libraries m pthread ${CMAKE_DL_LIBS})

function(tenon_require found what package)
  if(NOT ${found})
    message(FATAL_ERROR "Building Tenon needs ${what}. On Debian or Ubuntu: apt install ${package}")
  endif()
endfunction()

find_package(ZLIB QUIET)
tenon_require(ZLIB_FOUND "zlib's header and library" zlib1g-dev)

# Under pip the search starts in site-packages, where apache-tvm-ffi has the header.
find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h PATH_SUFFIXES tvm_ffi/3rdparty/dlpack/include)
tenon_require(DLPACK_INCLUDE_DIR "dlpack/dlpack.h, in a system folder or DLPACK_INCLUDE_DIR"
              libdlpack-dev)

tenon_require(CMAKE_OBJCOPY objcopy binutils)
