// Prints expressions and the accesses in them.
#include "emit/alignment.h"
#include "emit/printer.h"

static Code operate(Printer *p, ExprKind kind, Form form, CodeList operands) {
  return p->dialect->operate(p, kind, form, operands);
}

static CodeList print_exprs(Printer *p, ExprList list) {
  CodeList codes = {0};
  FOR_EACH (e, list) PUSH(p->c, codes, printer_expr(p, e));
  return codes;
}

const char *printer_pointer_type(Printer *p, DType type, Scope scope, bool read_only) {
  return format(p->c, "%s%s%s *", read_only ? "const " : "", p->spaces ? p->spaces[scope] : "",
                p->dialect->type(p, (Form){type, 1}));
}

Code printer_address(Printer *p, const Buffer *buffer, const Expr *offset) {
  const Local *local = printer_find(p, buffer->name, false);
  Form form = {DTYPE_ADDRESS, 1};
  Code base = local->kind == LOCAL_VARIABLE ? code_make(p, form, GRIP_PREFIX, "&%s", local->name)
                                            : code_make(p, form, GRIP_ATOM, "%s", local->name);
  if (expr_is(offset, 0)) return base;
  if (local->kind == LOCAL_ADDRESS) {
    Code bytes = printer_expr(p, expr_scale(p->c, offset, dtype_bytes(buffer->type)));
    return code_call(p, form, "tenon_address_plus", LIST_OF(p->c, CodeList, base, bytes));
  }
  return code_infix(p, form, GRIP_SUM, base, "+", printer_expr(p, offset));
}

// A scalar element or a whole variable: what C can assign.
static Code print_place(Printer *p, const Expr *load, bool assigned) {
  const Local *local = printer_find(p, load->buffer->name, assigned);
  if (local->kind == LOCAL_ADDRESS)
    fail(p->c, ERROR_INTERNAL, "%s: the host touches '%s', which is on the device", p->kernel->name,
         load->buffer->name);
  if (local->kind == LOCAL_VARIABLE)
    return code_make(p, form_of(load), GRIP_ATOM, "%s", local->name);
  Code offset = printer_expr(p, buffer_offset(p->c, load->buffer, load->indices));
  return code_make(p, form_of(load), GRIP_ATOM, "%s[%s]", local->name, offset.text);
}

Access printer_access(Printer *p, const Expr *e) {
  Context *c = p->c;
  const Expr *load = e->kind == EXPR_PARTIAL ? e->access : e, *zero = expr_index(c, 0);
  ExprList bases = {0}, strides = {0};
  const Expr *scattered = NULL;
  FOR_RANGE (axis, load->indices.count) {
    const Expr *index = load->indices.items[axis];
    if (index->kind == EXPR_SPLAT) index = index->value;
    bool is_ramp = index->kind == EXPR_RAMP;
    PUSH(c, bases, is_ramp ? index->base : index->lanes == 1 ? index : zero);
    PUSH(c, strides, is_ramp ? index->stride : zero);
    if (!is_ramp && index->lanes > 1) {
      const Expr *stride = load->buffer->strides.items[axis];
      const Expr *term = expr_is(stride, 1) ? index : expr_mul(c, index, stride);
      scattered = scattered ? expr_add(c, scattered, term) : term;
    }
  }
  const Expr *stride = buffer_offset(c, load->buffer, strides);
  if (scattered && stride != zero)
    scattered = expr_add(c, scattered, expr_ramp(c, zero, stride, load->lanes));

  Access access = {.form = form_of(load)};
  const Expr *first = buffer_offset(c, load->buffer, bases);
  access.pointer = printer_address(p, load->buffer, first);
  if (p->language) {
    access.scope = printer_find(p, load->buffer->name, false)->scope;
    access.alignment = alignment_of(&p->alignments, expr_address(c, load->buffer, first));
  }
  if (scattered)
    access.offsets = printer_expr(p, scattered);
  else if (!expr_is(stride, 1))
    access.stride = printer_expr(p, stride);
  access.in_thirds = !scattered && expr_is(stride, 3);
  if (e->kind == EXPR_PARTIAL) access.active = printer_expr(p, e->active);
  return access;
}

// The active lanes of `value`, and the others of `rest`.
static const Expr *blend(Context *c, const Expr *active, const Expr *value, const Expr *rest) {
  const Expr *lanes = expr_ramp(c, expr_index(c, 0), expr_index(c, 1), value->lanes);
  return expr_ternary(c, EXPR_SELECT, expr_lt(c, lanes, active), value, rest);
}

static Code print_cast(Printer *p, DType type, Code value) {
  return operate(p, EXPR_CAST, (Form){type, value.form.lanes}, LIST_OF(p->c, CodeList, value));
}

// In memory a bool is a byte, which is true unless it is zero.
static DType stored_type(DType type) { return type == DTYPE_BOOL ? DTYPE_UINT8 : type; }

static Code print_load(Printer *p, const Expr *e) {
  const Expr *load = e->kind == EXPR_PARTIAL ? e->access : e;
  Code code;
  if (load->buffer->lanes > 1) {
    if (e == load) return print_place(p, load, false);
    return printer_expr(p, blend(p->c, e->active, load, expr_integer(p->c, e->type, 0)));
  }
  if (e->lanes == 1) {
    code = print_place(p, e, false);
    code.form.type = stored_type(e->type);
  } else {
    Access access = printer_access(p, e);
    access.form.type = stored_type(e->type);
    code = p->dialect->load(p, access);
  }
  return print_cast(p, e->type, code);
}

const char *printer_store(Printer *p, const Expr *target, const Expr *value) {
  const Expr *load = target->kind == EXPR_PARTIAL ? target->access : target;
  if (value->lanes < target->lanes) value = expr_splat(p->c, value, target->lanes);
  if (load->lanes == load->buffer->lanes) {
    if (target != load) value = blend(p->c, target->active, value, load);
    Code place = print_place(p, load, true);
    return format(p->c, "%s = %s", place.text, printer_expr(p, value).text);
  }
  Access access = printer_access(p, target);
  access.form.type = stored_type(target->type);
  return p->dialect->store(p, access, print_cast(p, access.form.type, printer_expr(p, value))).text;
}

static Code print_conditional(Printer *p, const Expr *e) {
  Code condition = printer_expr(p, e->condition), then = printer_expr(p, e->then);
  Code otherwise = printer_expr(p, e->otherwise);
  // Between literals the result would be an `int`, and products of it could overflow.
  if (e->type == DTYPE_INDEX && e->lanes == 1 && then.constant && otherwise.constant)
    then = code_convert(p, form_of(e), then);
  return code_make(p, form_of(e), GRIP_LOOSE, "%s ? %s : %s", code_operand(p, condition, GRIP_AND),
                   code_operand(p, then, GRIP_AND), code_operand(p, otherwise, GRIP_AND));
}

static bool divides_naturals(Printer *p, const Expr *e) {
  return (e->kind == EXPR_DIV || e->kind == EXPR_REM) && e->type == DTYPE_INDEX && e->lanes == 1 &&
         prove_nonnegative(p->c, p->facts, e->left) && prove_nonnegative(p->c, p->facts, e->right);
}

// Unsigned division needs no correction for the sign.
static Code print_natural_division(Printer *p, const Expr *e) {
  Form natural = {p->index == DTYPE_INT32 ? DTYPE_UINT32 : DTYPE_UINT64, 1};
  CodeList operands = {0};
  FOR_EACH (operand, expr_operands(e)) {
    bool nests = p->language && divides_naturals(p, operand);
    Code code = nests ? print_natural_division(p, operand) : printer_expr(p, operand);
    PUSH(p->c, operands, code.constant ? code : print_cast(p, natural.type, code));
  }
  return operate(p, e->kind, natural, operands);
}

static Code print_operation(Printer *p, const Expr *e) {
  if (divides_naturals(p, e)) return print_cast(p, DTYPE_INDEX, print_natural_division(p, e));
  // A ramp is cheapest made in the type that it is wanted in.
  if (e->kind == EXPR_CAST && e->value->kind == EXPR_RAMP && dtype_is_integer(e->type))
    return operate(p, EXPR_RAMP, form_of(e), print_exprs(p, expr_operands(e->value)));
  CodeList operands = print_exprs(p, expr_operands(e));
  if (e->kind == EXPR_CHECKED) PUSH(p->c, operands, printer_expr(p, expr_index(p->c, e->check)));
  Code code = operate(p, e->kind, form_of(e), operands);
  if (e->kind == EXPR_SPLAT && expr_is_constant(e->value)) code.constant = e->value;
  return code;
}

Code printer_expr(Printer *p, const Expr *e) {
  if (e->kind == EXPR_CONSTANT) return p->dialect->literal(p, e);
  if (e->kind == EXPR_VARIABLE)
    return code_make(p, form_of(e), GRIP_ATOM, "%s", printer_find(p, e->name, false)->name);
  if (e->kind == EXPR_WORKER) return p->dialect->worker(p);
  if (e->kind == EXPR_LOAD || e->kind == EXPR_PARTIAL) return print_load(p, e);
  if (e->kind == EXPR_ADDRESS) return printer_address(p, e->buffer, e->value);
  if (e->kind == EXPR_CONDITIONAL) return print_conditional(p, e);
  if (e->kind == EXPR_LIKELY && e->lanes == 1)
    return p->dialect->likely(p, printer_expr(p, e->value));
  if (expr_info(e->kind)->flags & IS_HINT) return printer_expr(p, e->value);
  return print_operation(p, e);
}
