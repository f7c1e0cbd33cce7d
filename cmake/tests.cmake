# Each tests/unit/NAME_test.c becomes the cmocka program tests/NAME_test in the build folder.
find_library(CMOCKA_LIBRARY cmocka)
tenon_require(CMOCKA_LIBRARY "cmocka for the unit tests, or else -DTENON_TESTS=OFF" libcmocka-dev)

file(GLOB test_sources CONFIGURE_DEPENDS tests/unit/*_test.c)
file(GLOB support_sources CONFIGURE_DEPENDS tests/unit/support/*.c)

add_library(test_settings INTERFACE)
target_include_directories(test_settings INTERFACE tests/unit)
target_compile_definitions(test_settings INTERFACE TEST_SOURCE_DIR="${PROJECT_SOURCE_DIR}/tests")
target_link_libraries(test_settings INTERFACE tenon_compiler ${CMOCKA_LIBRARY})
set(test_libraries test_settings)

if(support_sources)
  add_library(test_support STATIC ${support_sources})
  target_link_libraries(test_support PUBLIC test_settings)
  set(test_libraries test_support)
endif()

foreach(source IN LISTS test_sources)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ${test_libraries})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT TENON_CACHE_DIR=${PROJECT_BINARY_DIR}/cache)
endforeach()

# The loader's test needs an artifact that is built with the same sanitizers.
add_library(handmade MODULE tests/data/handmade_artifact.c)
target_compile_definitions(handmade PRIVATE scores_host=tenon_host)
target_link_libraries(handmade PRIVATE tenon_runtime)
set_target_properties(handmade PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_compile_definitions(loader_test PRIVATE HANDMADE_ARTIFACT="$<TARGET_FILE:handmade>")
add_dependencies(loader_test handmade)
