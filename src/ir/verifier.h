// What the verifiers of kernels and of graphs share: a scope of names, and the way to refuse.
#ifndef TENON_IR_VERIFIER_H
#define TENON_IR_VERIFIER_H

#include "ir/verify.h"

typedef struct Verifier {
  Context *c;
  ErrorKind blame;
  const char *place; // "kernel `dense`"
  Map scope;         // from a name to its variable or buffer
  NameList bound;    // the same names, as a stack
  Map visited;       // for an expression, the `epoch` in which it was found to be in scope
  int64_t epoch;     // advances whenever a name leaves the scope
} Verifier;

_Noreturn void verifier_refuse(const Verifier *v, const char *pattern, ...) PRINTF_LIKE(2, 3);

// The arguments of the message are evaluated only if it is needed.
#define REQUIRE(v, condition, ...) ((condition) ? (void)0 : verifier_refuse(v, __VA_ARGS__))

void verify_name(const Verifier *v, Name name);
void verifier_bind(Verifier *v, Name name, const void *node);
void verifier_bind_symbols(Verifier *v, SymbolList symbols);
void verifier_unbind_down_to(Verifier *v, int count);

// The constructors have checked the types inside an expression; these check its names, and the last
// two its own type, which is scalar.
void verify_expr(Verifier *v, const Expr *e);
void verify_typed(Verifier *v, const Expr *e, DType type);
void verify_indices(Verifier *v, ExprList list);

void verify_message(Verifier *v, Message message);
void verify_site(Verifier *v, Site site);

#endif
