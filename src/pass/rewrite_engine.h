// What the parts of the rewriter share: matching (rewrite_match.c), replacing (rewrite.c), and what
// only a user's rules have (rewrite_user.c, rewrite_check.c).
#ifndef TENON_PASS_REWRITE_ENGINE_H
#define TENON_PASS_REWRITE_ENGINE_H

#include "pass/rewrite.h"
#include "text/argument.h"

typedef struct Engine {
  SyntaxList rules;
  const RuleFunction *functions;
  bool for_users;
  Uses uses;   // of the old graph
  Map readers; // how often each new value is read or returned, by calls built and still to come
  int depth;   // of the replacements that are being built
} Engine;

typedef struct Capture {
  Name name;
  Operand operand;
} Capture;

typedef struct Match {
  Builder *b;
  Engine *engine;
  const Syntax *rule;
  const Value *result; // gives the type and the shape
  LIST(Capture) captures;
  BindingList calls; // inner ones first
  unsigned swaps;    // a bit for each commutative call, in the order met
  int commutative_count;
} Match;

static inline bool rule_is_word(const Syntax *s, SyntaxKind kind, const char *word) {
  return s->kind == kind && string_equal(s->word, word);
}

// Parses one of the compiler's rules, once per context.
const Syntax *rule_parse(Context *c, const char *text);
void rule_count_use(Context *c, const Syntax *rule);
// The operator that a replacement calls, at its `opset=`; NULL if this is no call of one.
const Operator *rule_operator(Context *c, const Syntax *call);

// Whether `m->rule` fits the call, in some order of the commutative calls' operands.
bool match_rule(Match *m, const Binding *root, bool (*accept)(Match *m));
const Operand *match_captured(const Match *m, Name name); // or NULL

// Fails unless the rule is well-formed.
void user_rule_check(Context *c, const Syntax *rule);
// The names of the functions that a user's rule has besides those of scripts.
StringList user_rule_functions(Context *c);
// Whether the condition provably holds, and every `value(x)` of the rule is known.
bool user_rule_accepts(Match *m);
Argument user_rule_evaluate(Match *m, const Syntax *s);

#endif
