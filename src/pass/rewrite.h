// Rewrites operator calls by rules that are written as text:
//
//   rewrite(Mul(x, 1), x)
//   rewrite(Transpose(x, perm=p), x, when=is_identity(p))
//
// In a pattern,
//   - a name stands for any argument or attribute, even an omitted one, and `_` for one to ignore;
//   - `None` matches what is omitted, a string an attribute, and a number an attribute or a known
//     tensor that holds nothing else (0.0 and -0.0 differ);
//   - `[p, q]` matches a list attribute or a known vector, item by item;
//   - `near(1.41421356)` matches such a float but for rounding;
//   - `a | b` matches the first that fits, among patterns or operators: `(Min | Max)(x)`;
//   - a call has no more arguments than are shown, and any attributes besides those shown. An inner
//     call matches only if nothing else reads it. Commutative operators match both ways;
//   - a call that is read more than once gets a name, and a keyword of the rule spells it out:
//     `rewrite(Mul(r, r), Abs(x), r=Sqrt(x))`.
//
// The replacement is one of the names, or a call of an operator at its newest opset on the names,
// on functions of them and on further calls, which the rules are applied to in their turn. `result`
// names the matched value, and with `like=result` the outermost call keeps that operator's opset
// and other attributes. A value is replaced only by one of its type and shape. The condition is
// made of functions, `and`, `or` and `not`.
//
// A user's rule (docs/passes.md) guards against more mistakes. An omitted attribute reads as its
// default; a call matches only if the attributes that are not shown have their defaults, and at the
// opset shown; and a rule that changes a type or never stops is refused. Its condition, and the
// numbers and lists of its replacement, are expressions as in scripts.
#ifndef TENON_PASS_REWRITE_H
#define TENON_PASS_REWRITE_H

#include "ir/builder.h"

// What a name stands for. Both are NULL if it was omitted.
typedef struct Operand {
  const Value *value;
  const Attribute *attribute;
} Operand;

// Has one of the two functions.
typedef struct RuleFunction {
  const char *name;
  int arity;
  bool (*holds)(Builder *b, const Operand *operands);
  Operand (*compute)(Builder *b, const Operand *operands);
} RuleFunction;

// Both arrays end with a NULL. The first rule that fits is applied, and then again to what it made.
typedef struct RuleSet {
  const char *const *rules;
  const RuleFunction *functions;
} RuleSet;

// An attribute's integers, or a tensor's; none if it is omitted or one of them is not a number.
IntegerList operand_integers(Context *c, Operand operand);
// The one element of a tensor of floats, or NaN if that is not what it is or it is not known.
double operand_real(Operand operand);
Operand operand_of(Context *c, Attribute attribute);

// The inner calls of a match are left behind, dead.
const Module *rewrite_module(Context *c, const Module *module, RuleSet set);
// The same by the module's own rules, which it then no longer holds.
const Module *rewrite_by_users(Context *c, const Module *module);

typedef struct RuleUse {
  const struct Syntax *rule;
  int count; // how often it has been applied
} RuleUse;

typedef LIST(RuleUse) RuleUseList;

// Each of the compiler's rules that has been tried in this context.
RuleUseList rewrite_uses(Context *c);

#endif
