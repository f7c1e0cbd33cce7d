# The language, warnings and sanitizers that every target shares.
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# Assertions guard the compiler's own invariants, so they stay on in optimised builds.
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O2 -g")

add_compile_definitions(_GNU_SOURCE TENON_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -fno-semantic-interposition)

# The interpreter folds constants, and must round exactly as the generated code does.
add_compile_options(-ffp-contract=off)

if(TENON_WERROR)
  add_compile_options(-Werror)
endif()

if(TENON_ASAN AND TENON_TSAN)
  message(FATAL_ERROR "TENON_ASAN and TENON_TSAN exclude each other; use two build folders")
elseif(TENON_ASAN)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
elseif(TENON_TSAN)
  add_compile_options(-fsanitize=thread)
  add_link_options(-fsanitize=thread)
endif()
