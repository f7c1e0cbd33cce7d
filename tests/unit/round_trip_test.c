// Random IR prints, and reads back as the same nodes. TENON_TEST_SEEDS can ask for more modules
// than it takes to draw every kind. With a folder as its argument, the program writes their texts
// there.
#include <stdlib.h>
#include <string.h>

#include "base/integer.h"
#include "base/system.h"
#include "ir/verify.h"
#include "support/generator.h"
#include "text/reader.h"

enum { FEWEST_SEEDS = 1500, MAX_KINDS = 128 };

// How often each kind has come back.
typedef struct Tally {
  int seed;
  const char *folder;
  int expressions[MAX_KINDS], statements[MAX_KINDS], loops[MAX_KINDS], elements[MAX_KINDS];
  int bindings[MAX_KINDS], types[MAX_KINDS], attributes[MAX_KINDS];
} Tally;

// Each `same_*` compares what was drawn with what was read, and counts it.
typedef struct Comparison {
  Context *c;
  Tally *tally;
  Map partners; // of values, kernels and graphs
} Comparison;

#define SAME(a, b) assert_true((a) == (b))
#define SAME_LISTS(a, b) assert_true(LISTS_EQUAL(a, b))

static void same_texts(const char *a, const char *b) {
  assert_true(a && b ? string_equal(a, b) : a == b);
}

static void same_messages(Message a, Message b) {
  same_texts(a.text, b.text);
  SAME_LISTS(a.values, b.values);
}

static void same_sites(Site a, Site b) {
  SAME(a.origins.count, b.origins.count);
  SAME(a.faults.count, b.faults.count);
  FOR_RANGE (i, a.origins.count) same_texts(a.origins.items[i], b.origins.items[i]);
  FOR_RANGE (i, a.faults.count) same_messages(a.faults.items[i], b.faults.items[i]);
}

static void same_symbols(SymbolList a, SymbolList b) {
  SAME(a.count, b.count);
  FOR_RANGE (i, a.count) {
    Symbol x = a.items[i], y = b.items[i];
    assert_true(x.variable == y.variable && x.low == y.low && x.high == y.high);
    same_texts(x.label, y.label);
  }
}

static void count_expression(Tally *tally, const Expr *e) {
  tally->expressions[e->kind]++;
  tally->elements[e->type]++;
  FOR_EACH (operand, expr_operands(e)) count_expression(tally, operand);
}

// Counts a statement, and points a call at the callee that was read.
static StmtList relink(Context *c, const Facts *facts, const Stmt *s, void *data) {
  (void)facts;
  Comparison *m = data;
  m->tally->statements[s->kind]++;
  if (s->kind == STMT_LOOP) m->tally->loops[s->loop.kind]++;
  FOR_EACH (e, stmt_expressions(c, s)) count_expression(m->tally, e);
  if (s->kind == STMT_CALL)
    s = stmt_call(c, map_get(&m->partners, s->call.kernel), s->call.arguments, s->call.site);
  return stmt_list(c, s);
}

static void same_kernels(Comparison *m, const Kernel *a, const Kernel *b) {
  Context *c = m->c;
  SAME(a->name, b->name);
  same_symbols(a->sizes, b->sizes);
  const Kernel *relinked = kernel_with_body(c, a, stmts_transform(c, NULL, a->body, relink, m));
  if (!kernel_equal(relinked, b)) fail_msg("this reads as another kernel:\n%s", print_kernel(c, a));
  map_put(c, &m->partners, a, b);
}

static void same_types(Comparison *m, const Type *a, const Type *b) {
  m->tally->types[a->kind]++;
  SAME(a->kind, b->kind);
  SAME(a->parts.count, b->parts.count);
  FOR_RANGE (i, a->parts.count) same_types(m, a->parts.items[i], b->parts.items[i]);
  if (a->kind != TYPE_TENSOR) return;
  assert_true(a->element == b->element && a->known == b->known);
  SAME_LISTS(a->shape, b->shape);
  SAME_LISTS(a->elements, b->elements);
  SAME_LISTS(a->layout.strides, b->layout.strides);
  SAME(a->layout.offset, b->layout.offset);
  SAME(a->layout.storage ? map_get(&m->partners, a->layout.storage) : NULL, b->layout.storage);
}

static void same_definitions(Comparison *m, ValueList a, ValueList b) {
  SAME(a.count, b.count);
  FOR_RANGE (i, a.count) {
    same_texts(a.items[i]->name, b.items[i]->name);
    same_texts(a.items[i]->label, b.items[i]->label);
    same_types(m, a.items[i]->type, b.items[i]->type);
    map_put(m->c, &m->partners, a.items[i], b.items[i]);
  }
}

static void same_attributes(Comparison *m, Attribute a, Attribute b) {
  m->tally->attributes[a.kind]++;
  assert_true(a.name == b.name && a.kind == b.kind);
  switch (a.kind) {
  case ATTRIBUTE_INTEGER:
  case ATTRIBUTE_REAL: SAME(a.integer, b.integer); break; // a real by its bits
  case ATTRIBUTE_STRING: same_texts(a.string, b.string); break;
  case ATTRIBUTE_INTEGERS: SAME_LISTS(a.integers, b.integers); break;
  case ATTRIBUTE_REALS: SAME_LISTS(a.reals, b.reals); break;
  case ATTRIBUTE_EXPRESSIONS: SAME_LISTS(a.expressions, b.expressions); break;
  case ATTRIBUTE_STRINGS: SAME_LISTS(a.strings, b.strings); break;
  }
}

static void same_graphs(Comparison *m, const Graph *a, const Graph *b);

static void same_actions(Comparison *m, const Binding *a, const Binding *b) {
  switch (a->kind) {
  case BINDING_OPERATOR:
    SAME(a->call.op, b->call.op);
    SAME(a->call.attributes.count, b->call.attributes.count);
    FOR_RANGE (i, a->call.attributes.count)
      same_attributes(m, a->call.attributes.items[i], b->call.attributes.items[i]);
    break;
  case BINDING_KERNEL: SAME(map_get(&m->partners, a->kernel), b->kernel); break;
  case BINDING_CHECK:
    SAME(a->check.condition, b->check.condition);
    same_messages(a->check.message, b->check.message);
    break;
  case BINDING_READ:
    same_texts(a->read.label, b->read.label);
    assert_true(LISTS_EQUAL(symbols_variables(m->c, a->read.symbols),
                            symbols_variables(m->c, b->read.symbols)));
    break;
  case BINDING_DATA: {
    const Type *type = a->results.items[0]->type;
    int64_t size = (type_count(m->c, type) * dtype_bits(type->element) + 7) / 8;
    assert_memory_equal(a->data.bytes, b->data.bytes, (size_t)size);
    break;
  }
  case BINDING_CALL: SAME(map_get(&m->partners, a->callee), b->callee); break;
  case BINDING_ITEM: SAME(a->item, b->item); break;
  case BINDING_IF:
  case BINDING_LOOP:
    SAME(a->control.expression, b->control.expression);
    SAME(a->control.by_tensor, b->control.by_tensor);
    SAME(a->control.conditional, b->control.conditional);
    FOR_RANGE (i, a->control.regions.count)
      same_graphs(m, a->control.regions.items[i], b->control.regions.items[i]);
    break;
  case BINDING_TUPLE:
  case BINDING_STORAGE:
  case BINDING_VIEW: break;
  }
}

static void same_bindings(Comparison *m, BindingList first, BindingList second) {
  SAME(first.count, second.count);
  FOR_RANGE (at, first.count) {
    const Binding *a = first.items[at], *b = second.items[at];
    m->tally->bindings[a->kind]++;
    assert_true(a->kind == b->kind && a->constant == b->constant);
    SAME(a->arguments.count, b->arguments.count);
    FOR_RANGE (i, a->arguments.count)
      SAME(a->arguments.items[i] ? map_get(&m->partners, a->arguments.items[i]) : NULL,
           b->arguments.items[i]);
    same_sites(a->site, b->site);
    same_actions(m, a, b);
    same_definitions(m, a->results, b->results);
  }
}

static void same_graphs(Comparison *m, const Graph *a, const Graph *b) {
  same_symbols(a->symbols, b->symbols);
  same_definitions(m, a->parameters, b->parameters);
  same_bindings(m, a->bindings, b->bindings);
  SAME(a->outputs.count, b->outputs.count);
  FOR_RANGE (i, a->outputs.count) {
    same_texts(a->outputs.items[i].label, b->outputs.items[i].label);
    SAME(map_get(&m->partners, a->outputs.items[i].value), b->outputs.items[i].value);
  }
  map_put(m->c, &m->partners, a, b);
}

static void check_module(Context *c, void *data) {
  Tally *tally = data;
  const Module *a = draw_module(&(Generator){c, .random = {(uint64_t)tally->seed}});
  verify_module(c, a, ERROR_INTERNAL);
  const char *text = print_module(c, a);
  if (tally->folder)
    file_write(c, format(c, "%s/%d.tns", tally->folder, tally->seed), text, strlen(text));
  const Module *b = assert_round_trip(c, a);
  Comparison m = {c, .tally = tally};
  assert_true(a->kernels.count == b->kernels.count && a->graphs.count == b->graphs.count);
  FOR_RANGE (i, a->kernels.count) same_kernels(&m, a->kernels.items[i], b->kernels.items[i]);
  same_bindings(&m, a->constants, b->constants);
  FOR_RANGE (i, a->graphs.count) {
    SAME(a->graphs.items[i]->name, b->graphs.items[i]->name);
    same_graphs(&m, a->graphs.items[i], b->graphs.items[i]);
  }
}

static void assert_all_drawn(const char *what, const int *counts, int kinds) {
  FOR_RANGE (kind, kinds)
    if (!counts[kind]) fail_msg("no %s of kind %d was drawn", what, kind);
}

static void random_modules_read_back_as_they_were(void **folder) {
#define X(kind, spelling) +1 // NOLINT(bugprone-macro-parentheses)
  enum { LOOP_COUNT = LOOP_KINDS(X) };
#undef X
  const char *setting = system_variable("TENON_TEST_SEEDS");
  int seeds = (int)integer_max(setting ? strtol(setting, NULL, 10) : 0, FEWEST_SEEDS);
  Tally tally = {.folder = *folder};
  for (; tally.seed < seeds; tally.seed++) test_with_data(check_module, &tally);
  assert_all_drawn("expression", tally.expressions, expr_kind_count());
  assert_all_drawn("element", tally.elements, DTYPE_STRING);
  assert_all_drawn("statement", tally.statements, STMT_CALL + 1);
  assert_all_drawn("loop", tally.loops, LOOP_COUNT);
  assert_all_drawn("binding", tally.bindings, BINDING_LOOP + 1);
  assert_all_drawn("type", tally.types, TYPE_TUPLE + 1);
  assert_all_drawn("attribute", tally.attributes, ATTRIBUTE_STRINGS + 1);
}

TEST(random_expressions_read_back_as_the_same_node) {
  Generator g = {.c = c, .random = {7}};
  Names names = {.c = c};
  FOR_RANGE (i, 60) {
    Name name = draw_name(&g);
    DType type = draw_type(&g);
    if (i % 6) {
      PUSH(c, g.variables, expr_variable(c, name, type, i % 4 ? 1 : 4));
      map_put(c, &names.variables, name, LAST(g.variables));
    } else {
      PUSH(c, g.buffers,
           buffer_make(c, (Buffer){name, type, .shape = LIST_OF(c, ExprList, expr_index(c, 9))}));
      map_put(c, &names.buffers, name, LAST(g.buffers));
    }
  }
  FOR_RANGE (trial, 20000) {
    const Expr *e = draw_expr(&g, draw_type(&g), trial % 3 ? 1 : 4, 1 + trial % 4);
    const char *text = spell_expr(c, e);
    const Expr *again = read_value(&names, syntax_parse_expression(c, "spelled", text));
    if (again != e) fail_msg("%s\nreads as\n%s", text, spell_expr(c, again));
  }
}

// The half types have few enough values to try them all.
TEST(every_half_reads_back_bit_for_bit) {
  static const DType types[] = {DTYPE_FLOAT16, DTYPE_BFLOAT16};
  FOR_RANGE (i, COUNT_OF(types))
    FOR_RANGE (bits, UINT16_MAX + 1) {
      const Expr *pattern = expr_integer(c, DTYPE_UINT16, bits);
      const char *text = spell_expr(c, expr_bitcast(c, types[i], pattern));
      const Expr *again = read_expr(c, syntax_parse_expression(c, "spelled", text), (ExprList){0});
      if (expr_bitcast(c, DTYPE_UINT16, again) != pattern) fail_msg("%#x prints as %s", bits, text);
    }
}

TEST(edges_of_the_wide_types_read_back_bit_for_bit) {
  static const uint64_t patterns[] = {
      0,          1,          0x7f7fffff,         0x7f800000,         0x7f800001,
      0x7fa00000, 0x7fc00000, 0x7fffffff,         0x7fefffffffffffff, 0x7ff0000000000000,
      0x007fffff, 0x00800000, 0x7ff0000000000001, 0x7ff8000000000001, 0x7fffffffffffffff};
  static const DType types[] = {DTYPE_FLOAT32, DTYPE_INT32, DTYPE_FLOAT64, DTYPE_INT64,
                                DTYPE_UINT64};
  FOR_RANGE (i, COUNT_OF(types))
    FOR_RANGE (k, 2 * COUNT_OF(patterns)) {
      int bits = dtype_bits(types[i]);
      DType word = bits == 32 ? DTYPE_UINT32 : DTYPE_UINT64;
      const Expr *pattern =
          expr_integer(c, word, (int64_t)(patterns[k / 2] | (uint64_t)(k % 2) << (bits - 1)));
      const char *text = spell_expr(c, expr_bitcast(c, types[i], pattern));
      const Expr *again = read_expr(c, syntax_parse_expression(c, "spelled", text), (ExprList){0});
      if (again->type != types[i] || expr_bitcast(c, word, again) != pattern)
        fail_msg("%s prints as %s", spell_expr(c, pattern), text);
    }
}

int main(int count, char **arguments) {
  char *folder = count > 1 ? arguments[1] : NULL;
  return RUN_TESTS(cmocka_unit_test_prestate(random_modules_read_back_as_they_were, folder),
                   cmocka_unit_test(random_expressions_read_back_as_the_same_node),
                   cmocka_unit_test(every_half_reads_back_bit_for_bit),
                   cmocka_unit_test(edges_of_the_wide_types_read_back_bit_for_bit));
}
