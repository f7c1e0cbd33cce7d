# Builds the extension `tenon._native`, and lays out a package that can be imported from
# BUILD/python: the extension, and links to the Python sources and to the compiler's library.
find_package(Python 3.11 COMPONENTS Interpreter Development.Module)
tenon_require(Python_FOUND "Python 3.11 or later, with its headers" python3-dev)

set(python_package ${PROJECT_BINARY_DIR}/python/tenon)

# The limited API makes one binary serve every Python from 3.11 on.
file(GLOB native_sources CONFIGURE_DEPENDS python/native/*.c)
add_library(tenon_python MODULE ${native_sources})
target_compile_definitions(tenon_python PRIVATE Py_LIMITED_API=0x030B0000)
target_link_libraries(tenon_python PRIVATE Python::Module tenon_runtime_shared)
set_target_properties(tenon_python PROPERTIES PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so
                      C_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${python_package}
                      BUILD_RPATH_USE_ORIGIN ON)
add_dependencies(tenon_python tenon_shared)

set(python_source ${PROJECT_SOURCE_DIR}/python/tenon)
file(GLOB_RECURSE python_files CONFIGURE_DEPENDS RELATIVE ${python_source} ${python_source}/*.py ${python_source}/*.pyi
     ${python_source}/py.typed)
foreach(name IN LISTS python_files)
  cmake_path(GET name PARENT_PATH folder)
  file(MAKE_DIRECTORY ${python_package}/${folder})
  file(CREATE_LINK ${python_source}/${name} ${python_package}/${name} SYMBOLIC)
endforeach()
file(MAKE_DIRECTORY ${python_package}/lib)
set(soname libtenon.so.${PROJECT_VERSION_MAJOR})
file(CREATE_LINK ${PROJECT_BINARY_DIR}/${soname} ${python_package}/lib/${soname} SYMBOLIC)
