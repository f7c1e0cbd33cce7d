// The built-in functions on sequences and optionals. An optional that holds nothing is NULL.
#include "runtime/embed/builtin.h"

static int32_t none(TenonContext *context, const TenonArgument *arguments, int32_t count) {
  (void)context, (void)count;
  *(uint64_t *)tenon_argument_view(arguments[0])->data = 0;
  return 0;
}

TENON_LIBRARY(objects, {"none", none});
