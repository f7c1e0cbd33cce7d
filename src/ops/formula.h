// The parts of the evaluator of formulas: expressions (formula.c), their functions
// (formula_functions.c), and what only a user's operator has (user_*.c).
#ifndef TENON_OPS_FORMULA_H
#define TENON_OPS_FORMULA_H

#include "ops/definition.h"
#include "text/argument.h"

typedef struct Operand Operand;
typedef LIST(Operand) OperandList;

struct Operand {
  Tensor tensor;      // has no value unless it is numbers
  bool untyped;       // a bare number, held as a float64
  const char *name;   // of the argument or attribute, for messages
  const char *string; // instead of a tensor, or
  IntegerList axes;

  // Only in a user's operator.
  const Argument *known; // what it is, if that is known at compile time
  OperandList parts;     // of a tuple of tensors
};

typedef struct Formula {
  Definition *d;
  StringList names; // of the locals
  OperandList locals;
  bool drops_axes;              // from the buffers of reductions
  const struct Extension *file; // if the text is a user's
  int depth;                    // of calls to that file's functions
} Formula;

static inline Operand operand_typed(Tensor t) { return (Operand){.tensor = t}; }
static inline DType operand_type(Operand operand) { return operand.tensor.value->type; }
Operand operand_scalar(const Expr *value);
Operand operand_number(Context *c, double value);
// Fails unless it is a tensor or a number.
Operand operand_numeric(const Formula *f, Operand operand);

void formula_define(Formula *f, const char *name, Operand operand);
// The same for an assignment, which computes its value once.
void formula_assign(Formula *f, const char *name, Operand operand);
const Operand *formula_local(const Formula *f, const char *name); // or NULL
Operand formula_evaluate(Formula *f, const Syntax *s);
// One operation of the IR, element by element.
Operand formula_apply(Formula *f, ExprKind kind, OperandList operands);
// Evaluates one of the compiler's own formulas, with the operands as `_1`, `_2`, ...
Operand formula_with(Formula inner, const char *formula, OperandList operands);
// A function of the tables, a cast, or an operation of the IR.
Operand formula_function(Formula *f, Name callee, OperandList operands);

// user_expression.c. The first evaluates what formulas alone would not, or returns false.
bool user_evaluate(Formula *f, const Syntax *s, Operand *result);
// 1 or 0 if the condition is known at compile time, and otherwise -1.
int user_decide(Formula *f, Operand condition);
Argument user_evaluate_known(Formula *f, const Syntax *s);
Operand operand_known(Context *c, Argument argument);
// A call of a script in which the locals are the names. `tensors` gets those that it numbers.
ScriptCall user_scope(Formula *f, const Syntax *at, OperandList *tensors);
Argument user_argument(Formula *f, Operand operand, OperandList *tensors);

// user_operator.c. A formula whose locals are the parameters of the call.
Formula user_formula(Definition *d);

// user_body.c. Both take a function whose parameters are locals already. The first holds those to
// their types, and binds the sizes that the types name; the second then runs the body too.
void user_hold_to_types(Formula *f, const Syntax *def);
Operand user_run(Formula *f, const Syntax *def);

// user_call.c. `count` results are asked for. The first returns false if the callee is no operator,
// no function of the file and no tensor expression.
bool user_call(Formula *f, const Syntax *call, int count, Operand *result);
Operand user_call_script(Formula *f, const Syntax *def, ScriptCall call, OperandList tensors);

#endif
