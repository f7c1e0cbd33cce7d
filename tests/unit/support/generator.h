// Draws random IR with the constructors, over every kind of node and with awkward names. It is
// well-formed, but means nothing: indices may be out of range, and loops need not end.
#ifndef TENON_TESTS_SUPPORT_GENERATOR_H
#define TENON_TESTS_SUPPORT_GENERATOR_H

#include "ir/builder.h"
#include "support/test.h"

enum { DTYPE_COUNT = DTYPE_ADDRESS + 1 };

typedef struct Generator {
  Context *c;
  Random random;
  ExprList variables; // in scope
  BufferList buffers;
} Generator;

static inline int64_t draw(Generator *g, int64_t low, int64_t high) {
  return random_between(&g->random, low, high);
}
static inline bool draw_one_in(Generator *g, int count) { return draw(g, 1, count) == 1; }
#define DRAW_FROM(g, list)                                                                         \
  (EXPECT((g)->c, (list).items), (list).items[draw(g, 0, (list).count - 1)])

const char *draw_text(Generator *g);       // any bytes but NUL
const char *draw_identifier(Generator *g); // as an importer makes of such a text
Name draw_name(Generator *g);              // for a variable or a buffer: none in scope has it

DType draw_type(Generator *g); // of a number
const Expr *draw_constant(Generator *g, DType type);
const Expr *draw_expr(Generator *g, DType type, int lanes, int depth);
const Expr *draw_load(Generator *g, const Buffer *buffer, int lanes, int depth);
const Expr *draw_extent(Generator *g, ExprList sizes);
Message draw_message(Generator *g, bool is_fault);
Site draw_site(Generator *g);

// A kernel whose sizes are among `sizes`; or a host function, if there are kernels to call.
const Kernel *draw_kernel(Generator *g, SymbolList sizes, KernelList callees, bool on_device);
SymbolList draw_symbols(Generator *g);
const Module *draw_module(Generator *g);

#endif
