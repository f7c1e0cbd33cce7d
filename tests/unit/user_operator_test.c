// Users' operators: each must equal a graph of built-in ones, and each mistake must have its place.
#include <string.h>

#include "support/run.h"

#define MAIN "def main(x: float32[n, 4], w: float32[4, 4], k: int32[n, 4]):\n  "

// A definition, a body of `main` that calls it, and one that means the same without it.
static const char *const agreements[][3] = {
    {"def F(x, *, beta=2.0): return x * sigmoid(beta * x)", "y = F(x, beta=0.5); return y",
     "y = Swish(x, alpha=0.5); return y"},
    {"def F(x, alpha=0.25): return x if x > 0 else alpha * x", "y = F(x); return y",
     "y = LeakyRelu(x, alpha=0.25); return y"},
    {"def F(x, *, axis=-1):\n  e = exp(x - amax(x, axis, keepdims=True))\n"
     "  return e / sum(e, axis=axis, keepdims=True)",
     "y = F(x, axis=0); return y", "y = Softmax(x, axis=0); return y"},
    {"def F(x, w, b=None):\n  h = x @ w\n  if b is not None:\n    h = h + b\n  return Relu(h)",
     "a = F(x, w); b = F(x, w, x); return a, b",
     "h = MatMul(x, w); a = Relu(h); s = Add(h, x); b = Relu(s); return a, b"},
    {"def F(x: float32[m, d]): return Reshape(x, [m * 2, d // 2]) / sqrt(d)", "y = F(x); return y",
     "y = Reshape(x, pairs); z = Div(y, two); return z"},
    {"def F(x): return Reshape(Transpose(x, perm=[1, 0]), Shape(x))", "y = F(x); return y",
     "t = Transpose(x); s = Shape(x); y = Reshape(t, s); return y"},
    {"def F(x): return Split(x, axis=1, num_outputs=2)", "a, b = F(x); return b, a",
     "a, b = Split(x, axis=1, num_outputs=2); return b, a"},
    {"def F(x): return x, -x", "a = F(x); b, d = F(w); return a, d", "d = Neg(w); return x, d"},
    {"def F(*xs): return Concat(xs, axis=len(xs) - 2) * xs[0].shape[1]", "y = F(x, x, x); return y",
     "j = Concat(x, x, x, axis=1); t = Mul(j, two); y = Mul(t, two); return y"},
    {"def F(x, k): return Mul(x, 2) + Cast(k, to=x.dtype) ** 2", "y = F(x, k); return y",
     "a = Mul(x, two); f = Cast(k, to=1); s = Mul(f, f); y = Add(a, s); return y"},
    {"def F(x, *, mode='abs'|'neg'): return abs(x) if mode == 'abs' else -x",
     "a = F(x); b = F(x, mode='neg'); return a, b", "a = Abs(x); b = Neg(x); return a, b"},
    {"def F(x): return twice(x, by=TWO) + twice(x)\nTWO = 2\ndef twice(a, by=0): return a * by",
     "y = F(x); return y", "y = Add(x, x); return y"},
    {"def F(x): return compute((x.shape[1], x.shape[0]), lambda i, j: x[j, i]) * 2",
     "y = F(x); return y", "t = Transpose(x); y = Add(t, t); return y"},
    {"def F(x): return Neg(running(-x))\n"
     "def running(a):\n  y = output_tensor(a.shape, a.dtype)\n  for i in range(a.shape[0]):\n"
     "    for j in range(a.shape[1]):\n      y[i, j] = a[i, j] + (y[i, j - 1] if j > 0 else 0)\n"
     "  return y",
     "y = F(x); return y", "y = CumSum(x, one); return y"},
    {"def F(x): return mean(x, -1), sum(x), amax(x, axis=[0]), where(x > 0, x, 0)",
     "a, b, d, e = F(x); return a, b, d, e",
     "return ReduceMean(x, [1], keepdims=0), ReduceSum(x, keepdims=0), "
     "ReduceMax(x, [0], keepdims=0), Relu(x)"},
    {"def F(x, *, terms=[1.0, 2.0]):\n  y = x\n  for a in terms:\n    y *= x\n    y += a\n  return "
     "y",
     "return F(x)", "return (x * x + 1) * x + 2"},
    {"def G(x): return x + x\n@operator\ndef F(x): return G(G(x))", "y = F(k); return y",
     "a = Add(k, k); y = Add(a, a); return y"},
};

static void check_agreement(Context *c, void *data) {
  static const char constants[] = "two: float32[()] = constant([2.0])\n"
                                  "one: int64[()] = constant([1])\n"
                                  "pairs: int64[2] = constant([-1, 2])\n";
  const char *const *texts = data;
  const Module *own =
      read_module(c, "a.tns", format(c, "@operator\n%s\n" MAIN "%s\n", texts[0], texts[1]));
  const Module *plain = read_module(c, "b.tns", format(c, "%s" MAIN "%s\n", constants, texts[2]));
  assert_modules_agree(c, assert_round_trip(c, own), plain, "n=5");
}

static void definitions_mean_what_they_say(void **state) {
  (void)state;
  FOR_RANGE (i, COUNT_OF(agreements)) test_with_data(check_agreement, (void *)agreements[i]);
}

// A definition whose `F` is called on `x`, the place of its mistake, and the message.
static const char *const mistakes[][3] = {
    {"def Relu(x): return x", "2:1", "`Relu` is built in"},
    {"def F(x): return x\n@operator\ndef F(x): return x", "4:1", "defined already, at a.tns:2:1"},
    {"def F(x): return G(x)\n@operator\ndef G(x): return F(x)", "2:18", "by way of itself"},
    {"def F(x): return g(x)\ndef g(x): return g(x)", "3:18", "does `g` call itself?"},
    {"def F(x: rael): return x", "2:10", "did you mean real?"},
    {"def F(x, *, a: flot=1): return x", "2:16", "did you mean float?"},
    {"def F(x, *, a: int=0.5): return x", "2:13", "it must be an integer"},
    {"def F(x, x): return x", "2:10", "a parameter already"},
    {"def F(x, *, opset=1): return x", "2:13", "means something else"},
    {"def F(x: int8[n, 4]): return x", "2:10", "`x` is float32[n, 4] in this call"},
    {"def F(x: float32[m, 5]): return x", "2:7", "has size 4; it must be 5"},
    {"def F(x, *, alpha=1.0): return x * alpah", "2:36", "did you mean alpha?"},
    {"def F(x): return sigmod(x)", "2:18", "did you mean sigmoid?"},
    {"def F(x): return Sofmax(x, axis=1)", "2:28", "did you mean Softmax?"},
    {"def F(x): return clamp(x, 0)", "2:18", "`clamp` takes 3 arguments, not 2"},
    {"def F(x): return sum(x, 2)", "2:18", "it must be from -2 to 1"},
    {"def F(x): return sum(x, 0.5)", "2:18", "must be an integer, or a list"},
    {"def F(x): return x + int32(x)", "2:18", "the operands are float32 and int32"},
    {"def F(x): return int32(x) * 0.5", "2:18", "int32 cannot hold 0.5"},
    {"def F(x): return x + 'a'", "2:18", "expected a tensor or a number"},
    {"def F(x): return ~x", "2:18", "no such operation"},
    {"def F(x, b=None): return x + b", "2:26", "`b` is left out of this call"},
    {"def F(x): return x[0]", "2:18", "a formula takes tensors whole"},
    {"def F(x): return Softmax(x, axes=1)", "2:18", "Softmax has no attribute 'axes'"},
    {"def F(x):\n  a, b = x\n  return a", "3:10", "expected 2 values, not 1"},
    {"def F(x):\n  if x > 0: return x\n  return x", "3:6", "not known at compile time"},
    {"def F(x):\n  assert x.shape[1] == 3, 'three {}'\n  return x", "3:3", "three {}"},
    {"def F(x): y = x", "2:1", "ends without returning"},
    {"def F(x): return 1", "2:1", "must return tensors"},
};

static void check_mistake(Context *c, void *data) {
  const char *const *texts = data;
  const char *text = format(c, "@operator\n%s\n" MAIN "y = F(x)\n  return y\n", texts[0]);
  assert_fails(c, texts[2], read_module(c, "a.tns", text));
  assert_contains(c->error, format(c, "a.tns:%s:", texts[1]));
  assert_int_not_equal(c->error_kind, ERROR_INTERNAL);
}

static void mistakes_are_the_users(void **state) {
  (void)state;
  FOR_RANGE (i, COUNT_OF(mistakes)) test_with_data(check_mistake, (void *)mistakes[i]);
}

TEST(a_module_prints_only_what_it_needs_and_keeps_its_lines) {
  const char *text = "LIMIT = 3\nUNUSED = 4\n\n"
                     "@operator\ndef Idle(x):\n\treturn x\n\n"
                     "@operator\ndef F(x):\n\t'''Two\n\nlines.'''\n"
                     "\tassert x.shape[0] <= LIMIT  # why\n\treturn x\n" MAIN "y = F(x); return y";
  const char *printed = print_module(c, assert_round_trip(c, read_module(c, "a.tns", text)));
  assert_contains(printed, "with source(\"a.tns\"):\n    #line 1\n    LIMIT = 3\n    #line 8\n");
  assert_contains(printed, "a.tns:13:2: `x.shape[0] <= LIMIT` does not hold");
  assert_null(strstr(printed, "Idle"));
  assert_null(strstr(printed, "UNUSED"));
}

int main(void) {
  return RUN_TESTS(cmocka_unit_test(definitions_mean_what_they_say),
                   cmocka_unit_test(mistakes_are_the_users),
                   cmocka_unit_test(a_module_prints_only_what_it_needs_and_keeps_its_lines));
}
