# What the wheel adds to the installed tree, whose prefix there is the package's folder.
set_target_properties(tenon_python PROPERTIES INSTALL_RPATH $ORIGIN/${CMAKE_INSTALL_LIBDIR})
install(TARGETS tenon_python DESTINATION .)

# The CMake package uses the command in bin/. This copy goes on the PATH, and so starts with no
# Python before it.
install(TARGETS tenon DESTINATION ${SKBUILD_SCRIPTS_DIR})

# A wheel cannot hold a symbolic link, and a copy would be a second runtime. So what -ltenon finds
# is a linker script that names the library.
foreach(target tenon_shared tenon_runtime_shared)
  set(script ${staged}/$<TARGET_LINKER_FILE_NAME:${target}>)
  file(GENERATE OUTPUT ${script} CONTENT "INPUT($<TARGET_SONAME_FILE_NAME:${target}>)\n")
  install(FILES ${script} TYPE LIB)
endforeach()

# tenon/runtime.h includes this header, which is under the same licence as Tenon.
install(FILES ${DLPACK_INCLUDE_DIR}/dlpack/dlpack.h LICENSE
        DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/dlpack)
