// What the two halves of widening share: widen.c has the statements, and widen_expr.c the
// expressions.
#ifndef TENON_LOOP_WIDENER_H
#define TENON_LOOP_WIDENER_H

#include "ir/stmt.h"

typedef struct Widener {
  Context *c;
  const Expr *variable; // the loop's
  int lanes;
  ExprList reads, writes; // of the whole loop
  ExprList varying;       // that variable, and the lets that differ from lane to lane
  BufferList scalars;     // those that the loop allocates, of which each lane has its own
  int outer_scalars;      // how many of them are older than the last guard that cut off lanes
  const Facts *unguarded; // what holds in every lane
  const Facts *facts;     // what holds in every active lane
  const Expr *active;     // how many lanes are, at least one; NULL if all
  Map *done;              // expressions widened under these
  const Facts *outside;   // around the loop
  bool *failed;
} Widener;

bool lanes_differ(const Widener *w, const Expr *e);
// Writes an index as base + slope * lane, if it is that.
bool lanes_are_linear(const Widener *w, const Expr *index, const Expr **slope, const Expr **base);
const Expr *widen_expr(const Widener *w, const Expr *e);
// The vector variable that stands for one of `scalars`.
const Buffer *widen_scalar(const Widener *w, const Buffer *scalar);
// Marks the loop as one that stays serial, and returns some vector in place of `e`.
const Expr *widen_give_up(const Widener *w, const Expr *e);

#endif
