// Instantiates operators from calls written as text. `float32[n, 3]` is a tensor of that type, a
// number or a list is a known one, and calls nest. Every kernel is held to what `Instance`
// promises.
#include <string.h>

#include "ir/block.h"
#include "ir/verify.h"
#include "ops/signature.h"
#include "support/test.h"

typedef struct Trial {
  Context *c;
  const char *text;
  int opset, result_count;
  SymbolList symbols;
  ExprList variables;
  const Facts *facts;
  StringList requirements;  // of all the calls
  const Instance *instance; // of the outermost
} Trial;

static const Type *evaluate(Trial *t, const Syntax *s);

static const Type *known_tensor(Context *c, const Syntax *s) {
  bool list = s->kind == SYNTAX_LIST;
  ExprList elements = {0}, shape = {0};
  FOR_EACH (item, list ? s->items : LIST_OF(c, SyntaxList, s))
    PUSH(c, elements,
         item->kind == SYNTAX_REAL ? expr_number(c, DTYPE_FLOAT32, item->real)
                                   : expr_integer(c, DTYPE_INT64, item->integer));
  EXPECT(c, elements.count);
  if (list) PUSH(c, shape, expr_index(c, elements.count));
  return type_with_elements(c, type_tensor(c, elements.items[0]->type, shape), elements);
}

static Attribute read_attribute(Trial *t, const Syntax *keyword) {
  const Syntax *s = keyword->value;
  Attribute a = {.name = keyword->word, .kind = ATTRIBUTE_INTEGERS, .integers = {0}};
  if (s->kind == SYNTAX_INTEGER)
    return (Attribute){a.name, ATTRIBUTE_INTEGER, .integer = s->integer};
  if (s->kind == SYNTAX_REAL) return (Attribute){a.name, ATTRIBUTE_REAL, .real = s->real};
  if (s->kind == SYNTAX_STRING) return (Attribute){a.name, ATTRIBUTE_STRING, .string = s->word};
  if (s->items.items[0]->kind == SYNTAX_CALL) a.kind = ATTRIBUTE_EXPRESSIONS;
  FOR_EACH (item, s->items) {
    if (item->kind == SYNTAX_CALL)
      PUSH(t->c, a.expressions, read_expr(t->c, item, t->variables));
    else
      PUSH(t->c, a.integers, item->integer);
  }
  return a;
}

static void check_promises(Context *c, const Instance *instance) {
  const Kernel *kernel = instance->kernel;
  verify_kernel(c, kernel, ERROR_INTERNAL);
  BufferList written = {0}, read = {0};
  FOR_EACH (s, stmts_find(c, kernel->body, STMT_BLOCK)) {
    if (s->block.opaque) {
      FOR_EACH (target, stmts_writes(c, s->block.body)) PUSH(c, written, target->buffer);
      continue;
    }
    ExprList spatial = {0};
    FOR_EACH (axis, s->block.axes)
      if (!axis.reduces) PUSH(c, spatial, axis.variable);
    FOR_EACH (store, s->block.body) {
      assert_true(LISTS_EQUAL(store->store.target->indices, spatial));
      assert_false(CONTAINS(written, store->store.target->buffer));
      PUSH(c, written, store->store.target->buffer);
    }
  }
  FOR_EACH (load, stmts_reads(c, kernel->body)) PUSH(c, read, load->buffer);
  FOR_EACH (input, kernel_inputs(c, kernel)) assert_true(CONTAINS(read, input));
  FOR_EACH (output, kernel_outputs(c, kernel)) assert_true(CONTAINS(written, output));
  assert_int_equal(kernel_inputs(c, kernel).count, instance->arguments.count);
}

static const Type *call_operator(Trial *t, const Syntax *s, int result_count) {
  Context *c = t->c;
  Binding call = {.call.op = c->operators->find(s->value->word, t->opset)};
  assert_non_null(call.call.op);
  FOR_EACH (item, s->items) {
    if (item->kind == SYNTAX_KEYWORD)
      PUSH(c, call.call.attributes, read_attribute(t, item));
    else if (syntax_is_name(item, "None"))
      PUSH(c, call.arguments, NULL);
    else
      PUSH(c, call.arguments, CLONE(c, &(Value){.type = evaluate(t, item)}));
  }
  t->instance = c->operators->instantiate(c, t->symbols, t->facts, &call, result_count);
  check_promises(c, t->instance);
  FOR_EACH (requirement, t->instance->requirements) {
    PUSH(c, t->requirements, spell_expr(c, requirement.condition));
    t->facts = facts_assume(c, t->facts, requirement.condition);
  }
  return t->instance->results.items[0];
}

static const Type *evaluate(Trial *t, const Syntax *s) {
  if (s->kind == SYNTAX_CALL) return call_operator(t, s, 1);
  if (s->kind != SYNTAX_SUBSCRIPT) return known_tensor(t->c, s);
  DType element;
  assert_true(dtype_parse(s->value->word, &element));
  ExprList shape = {0};
  FOR_EACH (item, s->items) PUSH(t->c, shape, read_expr(t->c, item, t->variables));
  return type_tensor(t->c, element, shape);
}

static void run_trial(Context *c, void *data) {
  Trial *t = data;
  // Symbols with the names that definitions like for their own axes and buffers.
  FOR_EACH (name, LIST_OF(c, StringList, "n", "m", "x", "i0")) {
    PUSH(c, t->variables, expr_index_variable(c, name));
    PUSH(c, t->symbols, (Symbol){LAST(t->variables), 0, INT64_MAX, NULL});
  }
  t->facts = symbols_facts(c, t->symbols);
  call_operator(t, syntax_parse_expression(c, "test", t->text), t->result_count);
}

static Trial run_at(Context *c, const char *text, int opset, int result_count) {
  Trial t = {.c = c, .text = text, .opset = opset, .result_count = result_count};
  if (!attempt(c, run_trial, &t)) fail_msg("%s at opset %d: %s", text, opset, c->error);
  return t;
}

static Trial run(Context *c, const char *text) { return run_at(c, text, OPS_NEWEST_OPSET, 1); }

static void expect_type(Context *c, const char *text, const char *type, const char *requirements) {
  Trial t = run(c, text);
  const Type *result = t.instance->results.items[0];
  assert_string_equal(spell_tensor(c, result->element, result->shape), type);
  assert_string_equal(join(c, t.requirements, "; "), requirements);
}

static void expect_elements(Context *c, const char *text, const char *elements) {
  const Type *result = run(c, text).instance->results.items[0];
  assert_string_equal(result->known ? spell_exprs(c, result->elements) : "unknown", elements);
}

// What each block stores.
static void expect_blocks(Context *c, const char *text, const char *expected) {
  StringList stores = {0};
  FOR_EACH (s, stmts_find(c, run(c, text).instance->kernel->body, STMT_BLOCK))
    FOR_EACH (store, s->block.body)
      PUSH(c, stores,
           format(c, "%s = %s", spell_expr(c, store->store.target),
                  spell_expr(c, store->store.value)));
  assert_string_equal(join(c, stores, "; "), expected);
}

static void expect_error(Context *c, const char *text, ErrorKind kind, const char *message) {
  Trial t = {.c = c, .text = text, .opset = OPS_NEWEST_OPSET, .result_count = 1};
  assert_false(attempt(c, run_trial, &t));
  assert_string_equal(c->error, message);
  assert_int_equal(c->error_kind, kind);
}

// tests/test_operators.py runs every row.
TEST(every_row_is_found_and_has_a_signature) {
  FOR_EACH (op, ops_rows(c)) {
    assert_ptr_equal(c->operators->find(op->name, op->since), op);
    assert_non_null(signature_read(c, op));
  }
}

TEST(a_scan_is_a_script) {
  expect_elements(c, "CumSum([2, 3, 4], 0, exclusive=1)", "int64(0), int64(2), int64(5)");
  expect_elements(c, "CumProd([2, 3, 4], 0, reverse=1)", "int64(24), int64(12), int64(4)");
  const Kernel *kernel = run(c, "CumSum(float32[n], 0)").instance->kernel;
  FOR_EACH (s, stmts_find(c, kernel->body, STMT_BLOCK)) assert_false(block_reduces(&s->block));
}

TEST(several_results) {
  const char *norm = "LayerNormalization(float32[n, 8], float32[8])";
  assert_int_equal(run_at(c, norm, 17, 3).instance->results.count, 3);
  const Instance *pool = run_at(c, "MaxPool(float32[1, 2, m], kernel_shape=[2])", 12, 2).instance;
  assert_int_equal(pool->results.items[1]->element, DTYPE_INT64);
  const Type *last = LAST(run_at(c, "Split(float32[7], num_outputs=3)", 18, 3).instance->results);
  assert_string_equal(spell_exprs(c, last->shape), "1");
}

TEST(sizes_broadcast) {
  expect_type(c, "Add(float32[n, 1], float32[m])", "float32[n, m]", "");
  expect_type(c, "Add(float32[n], float32[3])", "float32[3]", "n == 3 or n == 1");
  expect_type(c, "Add(float32[n], float32[m])", "float32[broadcast(m, n)]",
              "m == n or n == 1 or m == 1");
  expect_type(c, "Add(Add(float32[n], float32[m]), float32[m])", "float32[broadcast(m, n)]",
              "m == n or n == 1 or m == 1");
  expect_blocks(c, "Add(float32[n], float32[3])", "add[i0_2] = a[i0_2 * index(n != 1)] + b[i0_2]");
  // Position embeddings: a table cut to the length of the text.
  const char *positions =
      "Add(float32[n, m, 8], Slice(float32[1, 512, 8], [0], Shape(float32[m]), [1]))";
  expect_type(c, positions, "float32[n, m, 8]", "m < 513");
  expect_blocks(c, positions, "add[i0_2, i1, i2] = a[i0_2, i1, i2] + b[0, i1, i2]");
}

TEST(shapes_are_symbolic) {
  expect_type(c, "MatMul(float32[n, 2, m], float32[8, 3])", "float32[n, 2, 3]", "m == 8");
  expect_type(c, "Reshape(float32[n, m, 12], [0, 0, -1, 4])", "float32[n, m, 3, 4]", "");
  expect_type(c, "Reshape(float32[n + m, 12], [0, -1, 4])", "float32[m + n, 3, 4]", "");
  expect_type(c, "Reshape(float32[n, 3], [-1, 2])", "float32[n * 3 // 2, 2]", "n * 3 % 2 == 0");
  expect_type(c, "Conv(float32[n, 3, m], float32[8, 3, 3], pads=[1, 1])", "float32[n, 8, m]",
              "0 < m");
  expect_type(c, "Concat(float32[n, 2], float32[m, x], axis=0)", "float32[m + n, 2]", "x == 2");
  expect_type(c, "Slice(float32[n], [1], [9223372036854775807])", "float32[n - min(n, 1)]", "");
  expect_type(c, "Slice(float32[n], [-1], [-9223372036854775807], [0], [-1])", "float32[n]", "");
  expect_type(c, "Gather(float32[n, m, 8], 0, axis=1)", "float32[n, 8]", "0 < m");
  expect_type(c, "Range(0, Size(float32[n, 2]), 1)", "int64[n * 2]", "");
}

TEST(elements_are_known) {
  expect_elements(c, "Shape(float32[n, 3])", "int64(n), int64(3)");
  expect_elements(c, "Concat(Unsqueeze(Gather(Shape(float32[n, m]), -1), [0]), [4], axis=0)",
                  "int64(m), int64(4)");
  expect_elements(c, "ReduceProd(Shape(float32[n, 3, m]))", "int64(m * n * 3)");
  expect_elements(c, "Div(Shape(float32[n, 6 * m]), 2)", "int64(n // 2), int64(m * 3)");
  expect_elements(c, "Div([-7, 7], 2)", "int64(-3), int64(3)");
  expect_elements(c, "ArgMax([1.0, 5.0, 5.0, 2.0])", "int64(1)");
  expect_elements(c, "tensor(dtype='int64', shape=[2], elements=[int64(n), int64(7)])",
                  "int64(n), int64(7)");
  expect_elements(c, "Add(int64[2], [1, 2])", "unknown");
  expect_elements(c, "Range(0, 65, 1)", "unknown");
  expect_type(c, "ConstantOfShape(Div([12, 24], Shape(float32[n, 2])))", "float32[12 // n, 12]",
              "n != 0");
  // How PyTorch spells `expand(n, -1)`.
  const char *target = "Concat(Shape(float32[n]), [-1], axis=0)";
  const char *ones = "ConstantOfShape([2], value=[int64(1)])";
  expect_type(c,
              format(c, "Expand(float32[1, m], Where(Equal(%s, Mul(%s, -1)), %s, %s))", target,
                     ones, ones, target),
              "float32[n, m]", "");
  // TensorFlow's exporter computes shapes in int32.
  expect_type(c, "ConstantOfShape(Cast(Cast(Shape(float32[n]), to=6), to=7))", "float32[n]",
              "n < 2147483648");
}

TEST(blocks_are_plain) {
  expect_blocks(c, "Pow(float32[4], 2.0)", "pow[i0_2] = x_2[i0_2] * x_2[i0_2]");
  expect_blocks(c, "Gemm(float32[2, 3], float32[4, 3], float32[4], transB=1)",
                "matmul[i, j] = matmul[i, j] + a[i, k] * b[j, k]; "
                "gemm[i0_2, i1] = matmul[i0_2, i1] + bias[i1]");
  expect_blocks(
      c, "Conv(float32[2, 4, 9], float32[4, 1, 3], group=4)",
      "conv[n_2, m_2, w] = conv[n_2, m_2, w] + x_2[n_2, m_2, kw + w] * weight[m_2, 0, kw]");
  expect_blocks(c, "Reshape(float32[n, m, 3, 4], [0, 0, 12])",
                "reshape[i0_2, i1, i2] = x_2[i0_2, i1, i2 // 4, i2 % 4]");
  expect_blocks(c, "Reshape(float32[n, m, 8], [-1, 2, 1, 4])",
                "reshape[i0_2, i1, i2, i3] = x_2[i0_2 // m, i0_2 % m, i1 * 4 + i3]");
  expect_blocks(c, "ReduceSum(float32[2, 3], [0], keepdims=0)",
                "total[i0_2] = total[i0_2] + x_2[k0, i0_2]");
  expect_blocks(c, "Resize(float32[m], None, None, Mul(Shape(float32[m]), 2))",
                "resize[i0_2] = x_2[i0_2 // 2]");
  expect_blocks(c, "Resize(float32[m], None, [2.0])", "resize[i0_2] = x_2[i0_2 // 2]");
}

TEST(data_is_checked) {
  const char *const checked[] = {"Gather(float32[9, 2], int64[n])",
                                 "Gather(float32[1, 2], int32[n])", "Gather([1.5], int64[n])",
                                 "Div(int32[n], int32[n])"};
  FOR_RANGE (i, COUNT_OF(checked)) {
    const Instance *instance = run(c, checked[i]).instance;
    assert_int_equal(instance->faults.count, 1);
    assert_int_equal(stmts_find_exprs(c, instance->kernel->body, EXPR_CHECKED).count, 1);
  }
  assert_int_equal(run(c, "Div(int64[n], 3)").instance->faults.count, 0);
  expect_type(c, "Gather(float32[m], int64[n])", "float32[n]", "0 < m or n == 0");
}

TEST(bad_calls_are_explained) {
  const char *const invalid[][2] = {
      {"Add(float32[2, 3], float32[4])",
       "the shapes [2, 3] and [4] do not broadcast: 3 and 4 must be equal, or one of them 1"},
      {"Add(float32[2], int64[2])", "'b' is int64; it must be float32, like 'a'"},
      {"Sqrt(int32[2])", "'x' is int32; it must be of a float type"},
      {"Conv(float32[2])", "Conv is given 1 input; it takes 2 to 3 (x, weight, bias)"},
      {"Concat(float32[2])", "Concat needs the attribute 'axis'"},
      {"Softmax(float32[2], axis=1)", "'axis' names axis 1; it must be from -1 to 0"},
      {"Softmax(float32[2], axis=0.5)", "the attribute 'axis' is a float; it must be an integer"},
      {"Gelu(float32[2], approximate='fast')",
       "the attribute 'approximate' is \"fast\"; it must be one of none, tanh"},
      {"Reshape(float32[2, 3], [4, 2])", "the input has 6 elements; 'shape' holds 8"},
      {"Gather(float32[3], 3)", "the index 3 is outside axis 0; it must be from -3 to 2"},
      {"Div([1, 2], [1, 0])", "an integer is divided by 0; the divisor must not be zero"},
      {"Einsum(float32[2, 3], equation='i->i')",
       "the equation \"i->i\" has 1 subscripts for input 0, whose rank is 2"},
      {"Expand(1.0, [4294967296, 4294967296])", "the shape [4294967296, 4294967296] is too large; "
                                                "a tensor has at most 281474976710656 elements"},
  };
  FOR_RANGE (i, COUNT_OF(invalid)) expect_error(c, invalid[i][0], ERROR_INVALID, invalid[i][1]);
  expect_error(c, "Reshape(float32[6], int64[2])", ERROR_UNSUPPORTED,
               "'shape' is known only at run time; it must be a constant, or follow from shapes");
  expect_error(c, "Cast(float32[6], to=14)", ERROR_UNSUPPORTED,
               "'to' is ONNX's type number 14 (complex64), which is not supported");
}

TEST(all_mismatches_are_listed) {
  const Operator *op = c->operators->find("Concat", 13);
  NameList attributes = LIST_OF(c, NameList, name_of(c, "axes"), name_of(c, "new_axis"));
  MismatchList found = ops_check_call(c, op, 0, attributes);
  assert_int_equal(found.count, 4);
  assert_string_equal(found.items[1].text, "Concat has no attribute 'axes'; it takes axis");
  assert_int_equal(ops_check_call(c, op, 9, LIST_OF(c, NameList, name_of(c, "axis"))).count, 0);
  assert_null(c->operators->find("Gelu", 19));
}

int main(void) {
  return RUN_TESTS(cmocka_unit_test(every_row_is_found_and_has_a_signature),
                   cmocka_unit_test(a_scan_is_a_script), cmocka_unit_test(several_results),
                   cmocka_unit_test(sizes_broadcast), cmocka_unit_test(shapes_are_symbolic),
                   cmocka_unit_test(elements_are_known), cmocka_unit_test(blocks_are_plain),
                   cmocka_unit_test(data_is_checked), cmocka_unit_test(bad_calls_are_explained),
                   cmocka_unit_test(all_mismatches_are_listed));
}
