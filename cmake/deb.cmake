# Has `cpack` put the installed tree in a Debian package, under /usr.
set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The Tenon maintainers" CACHE STRING "The .deb's Maintainer field")
set(CPACK_PACKAGE_DESCRIPTION
    "Tenon is a deep-learning compiler. An ONNX model or a script goes in, and a
native library with a C header comes out. This package has the command, the
compiler and the runtime as libraries, their headers, and files for CMake and
pkg-config.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)

# Compiling a model runs a C compiler, and tenon/runtime.h includes DLPack's header.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "gcc | clang, libc6-dev, libdlpack-dev")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS zlib1g-dev) # to link libtenon.a
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

include(CPack)
