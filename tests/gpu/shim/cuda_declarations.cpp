// Compiles only if our declarations of the driver's interface agree with cuda.h.
#include <cuda.h>

#include <type_traits>

#include "runtime/embed/cuda_driver.h"

// Whether our type is passed as theirs is. Our `void *` may stand for a handle.
template <class Ours, class Theirs> constexpr bool agree() {
  using OurTarget = std::remove_pointer_t<Ours>;
  using TheirTarget = std::remove_pointer_t<Theirs>;
  if constexpr (std::is_pointer_v<Ours> != std::is_pointer_v<Theirs>)
    return false;
  else if constexpr (!std::is_pointer_v<Ours>)
    return sizeof(Ours) == sizeof(Theirs);
  else if constexpr (std::is_void_v<OurTarget>)
    return std::is_same_v<Ours, Theirs> || std::is_class_v<TheirTarget>;
  else
    return agree<OurTarget, TheirTarget>();
}

template <class... Ours, class... Theirs>
constexpr bool agree(int (*)(Ours...), CUresult (*)(Theirs...)) {
  return (agree<Ours, Theirs>() && ...);
}

// cuda.h defines a call's name as its newest symbol, which ours must be.
#define TEXT(name) #name
#define CHECK_CALL(name, suffix, ...)                                                              \
  static_assert(!__builtin_strcmp(#name #suffix, TEXT(name)), #name);                              \
  static_assert(agree((int (*)(__VA_ARGS__)) nullptr, name), #name);
TENON_CUDA_CALLS(CHECK_CALL)

#define CHECK_NUMBER(name, value) static_assert(name == value, #name);
TENON_CUDA_NUMBERS(CHECK_NUMBER)
