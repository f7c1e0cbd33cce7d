# A user's project, with a program for each of the libraries in PROGRAMS. MODEL has one input and one
# output, and SHAPES fixes the input's shape.
cmake_minimum_required(VERSION 3.21)
project(user LANGUAGES C)

find_package(Tenon ${VERSION} EXACT REQUIRED)

foreach(program IN LISTS PROGRAMS)
  string(REPLACE _static "" source ${program}.c)
  add_executable(${program} ${source} own_names.c)
  target_link_libraries(${program} PRIVATE Tenon::${program})
endforeach()

tenon_add_model(model "${MODEL}" OPTIONS --input-shapes "${SHAPES}")
add_executable(linked linked.c)
target_link_libraries(linked PRIVATE model)
