# A user's project, which links each library of the CMake package. MODEL has one input and one
# output, and SHAPES fixes the input's shape.
cmake_minimum_required(VERSION 3.21)
project(user LANGUAGES C)

find_package(Tenon ${VERSION} EXACT REQUIRED)

add_executable(compile_shared compile.c own_names.c)
target_link_libraries(compile_shared PRIVATE Tenon::compiler)
add_executable(compile_static compile.c own_names.c)
target_link_libraries(compile_static PRIVATE Tenon::compiler_static)

add_executable(load_shared load.c own_names.c)
target_link_libraries(load_shared PRIVATE Tenon::runtime)
add_executable(load_static load.c own_names.c)
target_link_libraries(load_static PRIVATE Tenon::runtime_static)

tenon_add_model(model "${MODEL}" OPTIONS --input-shapes "${SHAPES}")
add_executable(linked linked.c)
target_link_libraries(linked PRIVATE model)
