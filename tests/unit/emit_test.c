// Emitted statements, accesses, names and host functions, compiled and held to the interpreter.
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "emit/emit.h"
#include "support/native.h"

static KernelList kernels_of(Context *c, const char *text) {
  return read_module(c, "test.tns", text)->kernels;
}

static const char *replace(Context *c, const char *text, char mark, const char *replacement) {
  Text result = {0};
  for (; *text; text++)
    text_add_bytes(c, &result, *text == mark ? replacement : text,
                   *text == mark ? strlen(replacement) : 1);
  return text_string(&result);
}

static void check_kernels(Context *c, const Target *target, KernelList kernels) {
  const Native *native = native_load(c, target, kernels);
  FOR_EACH (kernel, kernels)
    FOR_EACH (sizes, LIST_OF(c, StringList, "1, workers=2", "37, m=5, workers=2"))
      assert_native_agrees(c, native, kernel, kernel, sizes);
}

static const char scalar_kernels[] =
    "@kernel\ndef nested(x: float32[m, n], y: output(float32[m, n], strides=(1, m))):\n"
    "  scale = allocate(float32[()], 'local')\n"
    "  table = allocate(float32[2], 'local')\n"
    "  scale[()] = x[0, 0]; table[0] = 1.0; table[1] = -1.0\n"
    "  for i in parallel(m):\n"
    "    for j in parallel(n):\n"
    "      if j < i: y[i, j] = x[i, j] * scale[()]\n"
    "      elif j == i: y[i, j] = table[j % 2]\n"
    "      else: y[i, j] = x[i, j + 1] if j + 1 < n else 0.5\n"
    "@kernel\ndef reused(x: int32[m, n], y: output(int32[m]), space: scratch(uint8[workers * n * "
    "4])):\n"
    "  for i in parallel(m):\n"
    "    reals = allocate(float32[n], at=address(space, worker() * n * 4))\n"
    "    bits = allocate(int32[n], at=address(reals, 0))\n"
    "    for j in range(n): reals[j] = float32(x[i, j])\n"
    "    y[i] = 0\n"
    "    for j in range(n): prefetch(x[i, j + 99]); y[i] += bits[j]\n"
    "@kernel\ndef divisions(y: output(index[n, 3])):\n"
    "  for i in range(n):\n"
    "    y[i, 0] = div(i, 7) + rem(i, 4) * 100 + div(i, n)\n"
    "    y[i, 1] = div(i - 20, 7) + rem(i - 20, 4) * 100\n"
    "    y[i, 2] = (100000 if i < 3 else 200000) * 100000\n"
    "@kernel\ndef extents(x: int64[1], y: output(int64[1])):\n"
    "  y[0] = x[0] + 2\n"
    "  for i in range(index(y[0])): y[0] += 1\n"
    "@kernel\ndef idle(x: float32[n], y: output(int8[()])):\n"
    "  unread = allocate(float32[4], 'local')\n"
    "  unread[0] = 1.0; unused = n + 1; y[()] = 1\n"
    "  for i in parallel(3): pass\n"
    "@kernel\ndef names(int: float32[n], _x: float32[n], NULL: float32[n], context: "
    "output(float32[n])):\n"
    "  for end in parallel(n):\n"
    "    a.b = int[end]; a_b = _x[end]; int64_t = NULL[end]; max_float32 = 1.5; expf = a.b\n"
    "    tenon_launch = a_b * 2.0; test_kernel_idle = int64_t; linux = expf\n"
    "    context[end] = max(a.b - a_b, exp(linux) * max_float32) + tenon_launch - "
    "test_kernel_idle\n";

TEST(statements_agree_on_every_target) {
  FOR_EACH (target, native_targets(c)) check_kernels(c, target, kernels_of(c, scalar_kernels));
}

// ? is a name, # the element type and $ the lanes.
static const char vector_kernel[] =
    "@kernel\ndef ?(x: #[n + $, $], at: int64[$], y: output(#[8, $])):\n"
    "  for i in range($ * 8): y[i // $, i % $] = x[0, 0]\n"
    "  v = allocate(#x$[()], 'local')\n"
    "  y[0, ramp(0, 1, $)] = x[ramp(n, 1, $), 1]\n"
    "  y[1, ramp($ - 1, -1, $)] = x[ramp(0, 1, $), ramp(0, 1, $)]\n"
    "  y[2, ramp(0, 1, $)] = x[indexx$(at[ramp(0, 1, $)]), ramp(0, 1, $)]\n"
    "  y[3, ramp(0, 1, $) ^ 1] = partial(x[1, ramp(0, 1, $)], n % $)\n"
    "  store(partial(y[4, ramp(0, 1, $)], n % $), partial(x[ramp(0, 1, $), 0], 1))\n"
    "  store(partial(y[5, ramp($ - 1, -1, $)], n % $), splat(x[1, 1], $))\n"
    "  v[()] = select(int32x$(ramp(n, 2, $)) < int32(n + 3), x[0, ramp(0, 1, $)], x[1, 0])\n"
    "  y[6, ramp(0, 1, $)] = v[()] if n < 2 else partial(v[()], 1)\n"
    "  store(partial(v[()], n % $), x[2, ramp(0, 1, $)])\n"
    "  y[7, ramp(0, 1, $)] = v[()]\n";

TEST(vector_accesses_agree) {
  FOR_EACH (target, native_targets(c)) {
    KernelList kernels = {0};
    for (int lanes = 2; lanes * 4 <= target->vector_bytes; lanes *= 2)
      FOR_EACH (type, LIST_OF(c, StringList, "float32", "bool", "int16", "float64")) {
        if (lanes * 4 < target->vector_bytes && !string_equal(type, "float32")) continue;
        const char *text = replace(c, vector_kernel, '?', format(c, "k%d", kernels.count));
        text = replace(c, replace(c, text, '#', type), '$', format(c, "%d", lanes));
        PUSH(c, kernels, test_kernel(c, text));
      }
    if (kernels.count) check_kernels(c, target, kernels);
  }
}

static void unmap(void *pages) { munmap(pages, 2 * (size_t)getpagesize()); }

// The end of a page, after which any access is a crash.
static float *page_end(Context *c) {
  size_t page = (size_t)getpagesize();
  char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  assert_true(pages != MAP_FAILED);
  context_defer(c, unmap, pages);
  assert_int_equal(mprotect(pages + page, page, PROT_NONE), 0);
  return (float *)(pages + page);
}

TEST(partial_accesses_touch_no_inactive_lane) {
  const char *text = "@kernel\ndef f(x: float32[n], y: output(float32[n])):\n"
                     "  for i in range(3):\n"
                     "    active = n - i * $ if i < 2 else -4294967295\n"
                     "    v = partial(x[ramp(i * $, 1, $)], active)\n"
                     "    store(partial(y[ramp(i * $, 1, $)], active), v + 1.0)\n";
  float *x = page_end(c), *y = page_end(c);
  FOR_EACH (target, native_targets(c)) {
    int lanes = target_lanes(target, 4);
    if (lanes == 1) continue;
    const Kernel *kernel = test_kernel(c, replace(c, text, '$', format(c, "%d", lanes)));
    const Native *native = native_load(c, target, LIST_OF(c, KernelList, kernel));
    FOR_RANGE (n, 2 * lanes + 1) {
      FOR_RANGE (i, n) x[i - n] = (float)(i + n * lanes);
      native_call(c, native, kernel, LIST_OF(c, MemoryList, x - n, y - n),
                  LIST_OF(c, IntegerList, n));
      FOR_RANGE (i, n) assert_true(y[i - n] == x[i - n] + 1);
    }
  }
}

static const char host[] =
    "@kernel\ndef take(x: int32[n], at: int32[2], y: output(int32[2])):\n"
    "  for i in parallel(2):\n"
    "    k = index(at[i])\n"
    "    y[i] = x[checked(k < n, checked(0 <= k, k, 0, 0), 0, 1)]\n"
    "@host\n"
    "def part(x: int32[n], at: int32[2], y: output(int32[2])):\n"
    "  assert 2 <= n, message('\"{{n}}\" is {}\\\\ \\xc3\\xa9?\\x3f/', n)\n"
    "  take(x, at, y, n, faults=['{} is negative', message('{} is not below {}', n)])\n"
    "@host\n"
    "def main(x: int32[n], at: int32[2], y: output(int32[2]), space: scratch(uint8[128])):\n"
    "  part(x, at, address(space, 64), n)\n"
    "  take(x, address(space, 64), y, n, faults=['first {}', 'second {}'])\n";

static const int32_t *call_host(Context *c, const Native *native, int n, int first, int second) {
  int32_t *y = NEW_ARRAY(c, int32_t, 2), x[] = {2, 0, 7};
  native_call(c, native, LAST(native->kernels),
              LIST_OF(c, MemoryList, x, ((int32_t[]){first, second}), y),
              LIST_OF(c, IntegerList, n));
  return y;
}

TEST(host_functions_observe_calls_and_word_failures) {
  FOR_EACH (name, LIST_OF(c, StringList, "native", "c")) {
    const Native *native = native_load(c, target_parse(c, name), kernels_of(c, host));
    assert_memory_equal(call_host(c, native, 3, 0, 1), ((int32_t[]){7, 2}), 8);
    assert_string_equal(text_string(native->observed), "+0-0+1-1");
    assert_fails(c, "\"{n}\" is 1\\ \xc3\xa9?\x3f/", call_host(c, native, 1, 0, 0));
    assert_fails(c, "-2 is negative", call_host(c, native, 3, 0, -2));
    assert_fails(c, "3 is not below 3", call_host(c, native, 3, 3, 0));
    assert_fails(c, "second 7", call_host(c, native, 3, 0, 2));
  }
}

static const char *emit_body(Context *c, const char *target, const char *type, const char *body) {
  const char *text =
      format(c, "@kernel\ndef f(x: %s[64], y: output(%s[64])):\n  %s\n", type, type, body);
  return emit_c(c, target_parse(c, target), "model", kernels_of(c, text));
}

TEST(a_file_has_only_what_it_uses) {
  const char *text =
      emit_body(c, "x86-64-v3", "float32", "y[ramp(0, 1, 8)] = max(x[ramp(8, 1, 8)], 0.0)");
  assert_contains(text, "(TenonContext *context, const float *restrict x, float *restrict y)");
  assert_contains(text, "larger_float32x8(splat_float32x8(0.0f), load_float32x8(x + 8))");
  assert_null(strstr(text, "int32x8"));
  assert_null(strstr(text, "#include"));
  assert_contains(emit_body(c, "c", "int8", "for i in range(64): y[i] = x[div(i, 7)]"),
                  "(uint64_t)i / 7");
}

TEST(what_a_target_cannot_do_is_refused) {
  assert_fails(c, "'c' has none", emit_body(c, "c", "int8", "y[ramp(0, 1, 8)] = x[ramp(0, 1, 8)]"));
  assert_int_equal(c->error_kind, ERROR_UNSUPPORTED);
  assert_fails(c, "no 'threadIdx.x'",
               emit_body(c, "c", "int8", "for i in bind('threadIdx.x', 4): y[i] = 0"));
}

int main(void) {
  return RUN_TESTS(cmocka_unit_test(statements_agree_on_every_target),
                   cmocka_unit_test(vector_accesses_agree),
                   cmocka_unit_test(partial_accesses_touch_no_inactive_lane),
                   cmocka_unit_test(host_functions_observe_calls_and_word_failures),
                   cmocka_unit_test(a_file_has_only_what_it_uses),
                   cmocka_unit_test(what_a_target_cannot_do_is_refused));
}
