# What `cmake --install` gives. Nothing in it names the prefix, so the whole tree can be moved.
# The wheel and the .deb each hold this tree.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(libraries tenon_shared tenon_runtime_shared tenon_runtime_static)
if(NOT SKBUILD) # one more copy of the compiler would add a third to the wheel
  list(APPEND libraries tenon_static)
endif()
set(templates ${CMAKE_CURRENT_LIST_DIR}/package)
set(staged ${PROJECT_BINARY_DIR}/installable)

set_target_properties(tenon_shared PROPERTIES INSTALL_RPATH $ORIGIN)
install(TARGETS tenon EXPORT Tenon)
install(TARGETS ${libraries} EXPORT Tenon LIBRARY NAMELINK_SKIP ARCHIVE
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/tenon TYPE INCLUDE)
install(FILES LICENSE TYPE DOC RENAME copyright)

# The CMake package. tenon_add_model serves a project for any CPU, so none is turned away.
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/Tenon)
write_basic_package_version_file(${staged}/TenonConfigVersion.cmake
                                 COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
install(EXPORT Tenon NAMESPACE Tenon:: FILE TenonTargets.cmake DESTINATION ${package_dir})
install(FILES ${templates}/TenonConfig.cmake ${templates}/TenonAddModel.cmake
              ${staged}/TenonConfigVersion.cmake
        DESTINATION ${package_dir})

# The pkg-config files.
set(pkgconfig_dir ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
file(RELATIVE_PATH pkgconfig_to_headers ${pkgconfig_dir} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(TRANSFORM system_libraries PREPEND -l OUTPUT_VARIABLE system_flags)
list(JOIN system_flags " " system_flags)
foreach(file tenon.pc tenon-runtime.pc)
  configure_file(${templates}/${file}.in ${staged}/${file} @ONLY)
  install(FILES ${staged}/${file} DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()

if(SKBUILD)
  include(cmake/wheel.cmake)
else()
  install(TARGETS tenon_shared tenon_runtime_shared LIBRARY NAMELINK_ONLY)
  include(cmake/deb.cmake)
endif()
