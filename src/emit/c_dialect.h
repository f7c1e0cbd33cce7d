// The parts of the C dialect. It writes GCC's and Clang's vector types, or, for a scalar target,
// plain C99. An operation that C has no safe operator for becomes a small inline helper, which is
// defined when it is first used.
#ifndef TENON_EMIT_C_DIALECT_H
#define TENON_EMIT_C_DIALECT_H

#include "emit/printer.h"

static inline bool c_is_plain(const Printer *p) { return !p->target->vector_bytes; }
Code c_context(Printer *p);

// The GPU languages have C's scalars, and share what follows. So it asks the printer's dialect for
// each type and each operation that it needs in turn.
static inline const char *c_type(Printer *p, Form form) { return p->dialect->type(p, form); }
static inline Code c_operate(Printer *p, ExprKind kind, Form form, CodeList operands) {
  return p->dialect->operate(p, kind, form, operands);
}
static inline const char *c_math_function(Printer *p, const char *name, DType type) {
  return p->dialect->math(p, name, type);
}

// A vector of bools is a vector of int32, all ones or all zeros in each lane.
const char *c_spell_type(Printer *p, Form form);
const char *c_element_type(Context *c, DType type);
Form c_integer_form(Form form, DTypeClass class); // as wide and as long as `form`
Code c_literal(Printer *p, const Expr *constant);
Code c_splat_literal(Printer *p, const Expr *constant, int lanes);
// The name of a function of libm for this type.
const char *c_spell_math(Printer *p, const char *name, DType type);

// A function whose name is an operation and a type, and whose parameters are `a`, `b` and so on.
typedef struct Helper {
  const char *name, *result;
  StringList declarations;
  CodeList parameters;
} Helper;

Helper helper_begin(Printer *p, const char *operation, Form form, const char *result);
Code helper_parameter(Printer *p, Helper *helper, const char *type, const char *name, Form form);
// The body is lines without indentation.
void helper_define(Printer *p, const Helper *helper, const char *body);
// A body that is the builtin alone, or without a `lead` its expression; NULL if the target has
// none.
const char *helper_builtin(Printer *p, const char *operation, Form form, const char *lead,
                           StringList operands);

#define OPERATE(p, kind, form, ...) c_operate(p, kind, form, LIST_OF((p)->c, CodeList, __VA_ARGS__))
Code c_spell(Printer *p, ExprKind kind, Form form, CodeList operands);
// "add_int32", "cast_float32_to_int8x4", "lane_sum_float32x8"
Helper c_operation_helper(Printer *p, ExprKind kind, Form form, CodeList operands);
bool c_is_ring(ExprKind kind);           // +, -, * or a negation
ExprKind c_lane_combiner(ExprKind kind); // ADD for LANE_SUM
// The body of a helper that computes `formula`, in which `variable` stands for its parameter.
const char *c_formula_body(Printer *p, const Expr *formula, const Expr *variable, Code parameter);
// An operation that computes with an encoded type (emit/conversions.h), or gives one; and a bitcast
// from or to a type of less than a byte.
Code c_operate_widened(Printer *p, ExprKind kind, Form form, CodeList operands);
Code c_low_bits(Printer *p, Form form, Code value);
// The body of the helper for an operation that has no operator.
const char *c_helper_body(Printer *p, ExprKind kind, Form form, CodeList parameters);
// `a > b ? a : b` for MAX, and its twin for MIN.
Code c_pick(Printer *p, ExprKind kind, Code a, Code b);
// A MIN or a MAX of a float and a constant, as one of those; anything else gets no text.
Code c_clamp(Printer *p, ExprKind kind, Code left, Code right);
Code c_convert(Printer *p, Form form, Code value); // C's own conversion of each lane

// The body of a helper that picks these lanes of its parameters `a` and `b`, counted through both.
const char *c_shuffle_body(Printer *p, Form form, IntegerList lanes);
const char *c_access_suffix(Context *c, Access access); // "_partial_strided"
// The helper, with the parameters that the access has; `arguments` gets what they are given.
Helper c_access_helper(Printer *p, const char *operation, Access access, const Code *value,
                       CodeList *arguments);
Code c_load(Printer *p, Access access);
Code c_store(Printer *p, Access access, Code value);
Code c_atomic_add(Printer *p, Access access, Code value);

Local c_parameter(Context *c, const Kernel *kernel, Parameter parameter);
// Whether its function gives 0, or else has left a message in the context.
bool c_has_status(Context *c, const Kernel *kernel);
const char *c_function_head(Context *c, const char *prefix, const Kernel *kernel,
                            StringList parameters);
void c_call(Printer *p, const Stmt *s);
// Prints a return with the message, under a condition. `values` come before the message's own.
void c_failure(Printer *p, const char *condition, Message message, StringList values);

// A block of bytes in a host function, and the instructions that take one.
void c_allocate_block(Printer *p, const Buffer *block);
void c_block_instruction(Printer *p, const Stmt *s);

// The statements of the external kernel that is being printed; and those that follow a call of one.
void c_external_body(Printer *p);
void c_external_failure(Printer *p, const Stmt *call);

// The parameter of a device kernel whose launches have checks.
#define C_CALL_NUMBER "tenon_call"
// Prints the next of the kernel's launches; and the statements of a copy to or from a device.
void c_launch(Printer *p);
void c_copy_body(Printer *p);
// What `emit_c_anonymous` is for the host's part of a device kernel.
const char *device_anonymous(Context *c, const Target *target, const Kernel *kernel);

#endif
