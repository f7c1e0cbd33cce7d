# What find_package(Tenon) gives:
#
#   Tenon::tenon                               the command
#   Tenon::runtime, Tenon::runtime_static      tenon/runtime.h, which loads and calls artifacts
#   Tenon::compiler, Tenon::compiler_static    tenon/compiler.h, and the runtime too; the wheel
#                                              has only the first
#   tenon_add_model()                          a model as a library to link
include("${CMAKE_CURRENT_LIST_DIR}/TenonTargets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/TenonAddModel.cmake")

# Only tenon/runtime.h needs DLPack's header, so a project that just links models can lack it.
get_target_property(_tenon_headers Tenon::runtime INTERFACE_INCLUDE_DIRECTORIES)
find_path(Tenon_DLPACK_INCLUDE_DIR dlpack/dlpack.h HINTS ${_tenon_headers})
unset(_tenon_headers)
if(Tenon_DLPACK_INCLUDE_DIR)
  set_property(TARGET Tenon::runtime Tenon::runtime_static
               APPEND PROPERTY INTERFACE_INCLUDE_DIRECTORIES "${Tenon_DLPACK_INCLUDE_DIR}")
endif()
