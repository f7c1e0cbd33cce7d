// Assertions on what tenon/runtime.h returns. They need cmocka and nothing of the compiler.
#ifndef TENON_TESTS_SUPPORT_STATUS_H
#define TENON_TESTS_SUPPORT_STATUS_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "tenon/runtime.h"

#define assert_ok(call) assert_string_equal((call) ? tenon_last_error() : "no error", "no error")

// The call must fail with TENON_ERROR_`kind`, and a message that contains `words`.
#define assert_error(call, kind, words)                                                            \
  do {                                                                                             \
    assert_int_equal(call, TENON_ERROR_##kind);                                                    \
    assert_int_equal(tenon_last_error_kind(), TENON_ERROR_##kind);                                 \
    if (!strstr(tenon_last_error(), words)) assert_string_equal(tenon_last_error(), words);        \
  } while (0)

#define CPU ((DLDevice){kDLCPU, 0})
#define FLOAT32 ((DLDataType){kDLFloat, 32, 1})
#define VALUE(type, field, ...) ((TenonValue){.code = TENON_TYPE_##type, .as.field = __VA_ARGS__})

#endif
