// Modules as text: what is printed reads back, defaults may be left out, and errors have a place.
#include <string.h>

#include "base/system.h"
#include "ir/builder.h"
#include "support/test.h"

static const char *reprinted(Context *c, const char *text) {
  return print_module(c, assert_round_trip(c, read_module(c, "a.tns", text)));
}

static void assert_prints_as_written(Context *c, const char *text) {
  text = format(c, "tenon(version=1)\n\n%s", text);
  assert_same_text(reprinted(c, text), text);
}

TEST(every_statement_prints_as_written) {
  assert_prints_as_written(
      c, "@kernel(work=n * 2)\n"
         "@size(rows, low=1, high=8, label=\"a \\\"b\\\"\")\n"
         "def all(\n"
         "    x: input(float32[n, 4], strides=(1, n)),\n"
         "    w" RAISED_DOT "packed: constant(int8[4]),\n"
         "    y: output(float32[n]),\n"
         "    s: scratch(uint8[workers * 64]),\n"
         "):\n"
         "    tile = allocate(float32[4, 2], \"shared\", strides=(1, 4))\n"
         "    for t in bind(\"threadIdx.x\", 4):\n"
         "        pass\n"
         "    for i in parallel(n):\n"
         "        own = allocate(float32[4], at=address(s, worker() * 64))\n"
         "        for k in unroll(4):\n"
         "            with block(\"y\", reduce(r=k), spatial(v=(n - i - 1, n)), where=pad(k < "
         "rows)):\n"
         "                with init():\n"
         "                    y[v] = float32(-inf)\n"
         "                e = x[v, r] * float32(w.packed[r])\n"
         "                y[v] = max(y[v], e)\n"
         "    with block(\"rest\", opaque=True):\n"
         "        sum = allocate(float32x4[()], \"local\")\n"
         "        if n == 1:\n"
         "            prefetch(x[n, 0])\n"
         "        elif n == 2:\n"
         "            store(partial(y[ramp(0, 1, 4)], n), sum[()])\n"
         "        else:\n"
         "            y[0] = checked(0 < w.packed[0], float32(1), float32(0), 0)\n"
         "\n"
         "with schedule(all):\n"
         "    # chosen for AVX2\n"
         "    split(i, 4); unroll(i.i)  # rows\n"
         "\n"
         "@host\n"
         "def run(x: float32[m], w: int8[4], y: output(float32[m]), s: scratch(uint8[workers * "
         "64])):\n"
         "    assert 0 < m, message(\"{{m}} is {}\", m)\n"
         "    all(address(x, 4), w, y, s, 8, m // 4, workers, origins=[\"a\", \"\"], "
         "faults=[message(\"{} of {}\", m)])\n");
}

TEST(every_binding_prints_as_written) {
  assert_prints_as_written(
      c, "@kernel\n"
         "def two(x: float32[n], a: output(float32[n]), b: output(float32[n], strides=(2,))):\n"
         "    pass\n"
         "\n"
         "low: float32[()] = constant([-0.0])\n"
         "high: tensor(float32[()], label=\"\", elements=[float32(0)]) = Neg(low)\n"
         "\n"
         "@size(n, high=99)\n"
         "def main(x: tensor(float32[n], label=\"\\xff\"), r: tuple[sequence[int8[None]], "
         "optional[bool[()]]]):\n"
         "    assert 1 < n, message(\"{} is short\", n, origins=[\"node\"])\n"
         "    room: float32[n * 2 + 1] = storage()\n"
         "    a: float32[n]\n"
         "    b: tensor(float32[n], storage=room, offset=1, strides=(2,))\n"
         "    a, b = two(x, origins=[\"p\", \"q\"])\n"
         "    v: tensor(float32[1, n], storage=a) = view(a)\n"
         "    d: float32[n] = Clip(x, None, high)\n"
         "    e: float32[n] = LeakyRelu(d, alpha=0.009999999776482582)\n"
         "    f: float32[1] = ReduceSum(e, axes=[0], keepdims=1, opset=1)\n"
         "    g: tensor(int64[1], elements=[int64(n)]) = tensor(dtype=\"int64\", shape=[1], "
         "elements=[int64(n)])\n"
         "    return output(\"output1\", v), f, output(\"\", g), b\n");
}

TEST(data_keeps_every_bit) {
  Random random = {3};
  static const DType types[] = {DTYPE_BOOL,     DTYPE_INT4,    DTYPE_INT8,
                                DTYPE_INT64,    DTYPE_UINT64,  DTYPE_FLOAT16,
                                DTYPE_BFLOAT16, DTYPE_FLOAT32, DTYPE_FLOAT64};
  static const int counts[] = {0, 2, 20, 256, 300};
  FOR_RANGE (trial, 200) {
    DType type = random_item(&random, types);
    int count = random_item(&random, counts), size = count * dtype_bits(type) / 8;
    unsigned char *bytes = allocate(c, (size_t)size);
    FOR_RANGE (i, size) bytes[i] = (unsigned char)(random_bits(&random) | (trial % 2 ? 0x7c : 0));
    Builder *b = builder_create(c);
    builder_data(b, "w", type, LIST_OF(c, ExprList, expr_index(c, count)), bytes);
    const Module *again = assert_round_trip(c, builder_finish(b));
    assert_memory_equal(again->constants.items[0]->data.bytes, bytes, (size_t)size);
  }
}

TEST(sizes_keep_their_order_and_ranges) {
  const Kernel *kernel =
      test_kernel(c, "@size(k, high=7)\n"
                     "@kernel\ndef f(x: float32[m, k], y: output(int8[workers])): pass");
  static const char *const names[] = {"k", "m", "workers"};
  assert_int_equal(kernel->sizes.count, 3);
  FOR_RANGE (i, 3) assert_string_equal(kernel->sizes.items[i].variable->name, names[i]);
  assert_int_equal(kernel->sizes.items[0].high, 7);
  assert_int_equal(kernel->sizes.items[2].low, symbol_workers(c).low);
  assert_prints_as_written(c, "@kernel\n@size(n)\ndef f(x: float32[m, n]):\n    pass\n");
}

TEST(a_trace_reads_as_its_lines) {
  static const char *const cases[][2] = {
      {"\r\n\tsplit(i, 2)\r\n\r\n\t# why\r\n\tfuse(a, b)\r\n# other\r\n",
       "split(i, 2)\n# why\nfuse(a, b)\n"},
      {" unroll(i); f(j)", "unroll(i); f(j)\n"},
      {"\n  pass", ""},
  };
  FOR_RANGE (i, COUNT_OF(cases)) {
    const char *text = format(c, "@kernel\ndef f(): pass\nwith schedule(f):%s", cases[i][0]);
    const Module *module = assert_round_trip(c, read_module(c, "a.tns", text));
    assert_string_equal(module->kernels.items[0]->trace, cases[i][1]);
  }
}

TEST(the_examples_of_the_reference_read) {
  const char *page = file_read_text(c, TEST_SOURCE_DIR "/../docs/language.md"),
             *fence = "```python\n";
  int count = 0;
  for (; (page = strstr(page, fence)); count++) {
    page += strlen(fence);
    reprinted(c, format(c, "%.*s", (int)(strstr(page, "```") - page), page));
  }
  assert_true(count >= 6);
}

TEST(mistakes_in_kernels_are_pointed_at) {
  static const char *const cases[][2] = {
      {"y[0] = z[0]", "3:10: there is no buffer `z`"},
      {"y[0, 0] = 1", "3:3: `y` has rank 1"},
      {"y[0] = x", "`x` is a buffer"},
      {"y[x[0]] = 1", "convert it with `index(...)`"},
      {"y[0] = n", "3:10: expected float32, but this is index"},
      {"for n in range(2): pass", "3:7: `n` is defined already"},
      {"for i in range(2): pass\n  y[i] = 0", "4:5: `i` is not defined"},
      {"for i in count(2): pass", "a loop runs over"},
      {"for i in range(1, 2): pass", "no place for this argument"},
      {"t = 1\n  t += 1", "a name keeps its value"},
      {"inf = 1", "a word of the language"},
      {"with block(\"b\", spatial(v=n)): pass", "an axis is"},
      {"t = allocate(float32[2], \"heap\")", "a scope is"},
      {"t = allocate(float32[-1])", "cannot be negative"},
      {"g(x)", "no kernel `g`"},
      {"return y", "exact IR has no `return`"},
      {"t = allocate(int8[4294967296, 4294967296, 4294967296])", "a.tns:2:1: a size"},
  };
  FOR_RANGE (i, COUNT_OF(cases))
    assert_fails(
        c, cases[i][1],
        reprinted(c, format(c, "@kernel\ndef f(x: float32[n], y: output(float32[n])):\n  %s",
                            cases[i][0])));
}

TEST(mistakes_in_modules_are_pointed_at) {
  static const char *const cases[][2] = {
      {"tenon(version=2)", "1:15: a newer Tenon"},
      {"def f(x: real[2]): return x", "1:10: expected a type"},
      {"def f(x: int8[2]): y = Relu(x)", "ends by returning"},
      {"def f(x: int8[2]): y = Rell(x); return y", "1:24: `Rell` is no operator"},
      {"def f(x: int8[2]): y = Add(x, z); return y", "1:31: there is no value `z`"},
      {"a = 1\na = 2", "2:1: `a` is defined already"},
      {"def f(x: int8[2]): y: int8[3] = Neg(x); return y", "1:33: `y` is declared as int8[3]"},
      {"def f(x: int8[2]): y = Neg(x, axis=1); return y", "a.tns:1:31:"},
      {"def f(x: int8[2]): return x\ndef f(): return ()", "2:1: `f` is defined already"},
      {"w = constant([1])", "needs its type"},
      {"w: int8[2] = constant([1])", "has 2 elements, but here are 1"},
      {"w: int8[1] = constant([128])", "int8 cannot hold 128"},
      {"w: int8[2] = constant(hex=\"00\")", "exactly 4 hexadecimal digits"},
      {"with schedule(f): pass", "1:15: no kernel `f`"},
      {"for i in range(2): pass", "expected a function"},
  };
  FOR_RANGE (i, COUNT_OF(cases)) {
    assert_fails(c, cases[i][1], reprinted(c, cases[i][0]));
    assert_int_not_equal(c->error_kind, ERROR_INTERNAL);
  }
}

static void read_text(Context *c, void *text) { read_module(c, "a.tns", text); }

// Each example with a word swapped for another of its own either reads, and then round-trips, or is
// refused as the user's mistake.
TEST(edited_examples_never_crash_the_reader) {
  const char *page = file_read_text(c, TEST_SOURCE_DIR "/../docs/language.md"),
             *fence = "```python\n";
  Random random = {5};
  while ((page = strstr(page, fence))) {
    page += strlen(fence);
    int size = (int)(strstr(page, "```") - page);
    FOR_RANGE (trial, 1500) {
      int cut = (int)random_between(&random, 0, size - 1),
          from = (int)random_between(&random, 0, size - 1);
      int removed = (int)strcspn(page + cut, " ,:()[]=\n"),
          copied = (int)strcspn(page + from, " ,:=\n");
      const char *text = format(c, "%.*s%.*s%.*s", cut, page, copied, page + from,
                                size - cut - removed, page + cut + removed);
      if (attempt(c, read_text, (void *)text))
        reprinted(c, text);
      else if (c->error_kind == ERROR_INTERNAL || strncmp(c->error, "a.tns:", 6) != 0)
        fail_msg("%s\n%s", text, c->error);
    }
  }
}

int main(void) {
  return RUN_TESTS(cmocka_unit_test(every_statement_prints_as_written),
                   cmocka_unit_test(every_binding_prints_as_written),
                   cmocka_unit_test(data_keeps_every_bit),
                   cmocka_unit_test(sizes_keep_their_order_and_ranges),
                   cmocka_unit_test(a_trace_reads_as_its_lines),
                   cmocka_unit_test(the_examples_of_the_reference_read),
                   cmocka_unit_test(mistakes_in_kernels_are_pointed_at),
                   cmocka_unit_test(mistakes_in_modules_are_pointed_at),
                   cmocka_unit_test(edited_examples_never_crash_the_reader));
}
