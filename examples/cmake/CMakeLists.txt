# Builds the demo against an installed Tenon, and compiles the model again whenever it changes.
#
#   cmake -S examples/cmake -B digits-build && cmake --build digits-build
#   digits-build/classify examples/digits/samples.txt
cmake_minimum_required(VERSION 3.21)
project(classify LANGUAGES C)

find_package(Tenon 0.1 REQUIRED)

tenon_add_model(digits ../digits/digits.onnx)

add_executable(classify ../digits/main.c)
target_link_libraries(classify PRIVATE digits)
