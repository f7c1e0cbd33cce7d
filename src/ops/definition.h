// What a row's C function works with: the call's arguments and attributes by name, requirements on
// sizes, formulas, and the results. Whatever adds a block, a requirement or a check is numbered as
// it comes, so no two such calls may be arguments of one function.
#ifndef TENON_OPS_DEFINITION_H
#define TENON_OPS_DEFINITION_H

#include "ir/spell.h"
#include "ops/signature.h"
#include "ops/tensor.h"
#include "text/text.h"

struct Definition {
  Context *c;
  const Operator *op;
  const Formals *signature;
  ValueList arguments;
  AttributeList attributes;
  int result_count; // how many the call asks for

  StringList origins;
  struct Builder *builder; // to read run-time arguments with; or NULL
  Binding *call;           // as that builder will add it
  SymbolList symbols;
  const Facts *facts; // the graph's, and the requirements so far
  RequirementList requirements;
  MessageList faults;

  Namer names;
  Map axis_variables; // by label
  ExprList places;
  BufferList inputs;  // for each argument; NULL if it is left out
  LIST(Block) blocks; // without bindings
  Map writers;        // from a buffer to the position of its block, plus one
  BufferList results;
  Map inlined; // the blocks that only wrap the body of another operator or a script, by name
  Map types;   // of the buffers that those write
};

// The call. A name is an attribute's or an argument's alike, as ONNX has moved many from one to the
// other. One that the call or its row lacks reads as zero, or as empty.
bool call_has(Definition *d, const char *name);
const Attribute *call_attribute(Definition *d, const char *name); // or NULL
Tensor call_tensor(Definition *d, const char *name);
TensorList call_tensors(Definition *d);           // every argument
DType call_type(Definition *d, const char *name); // an argument's own, before any widening
// The value of a tensor with one element.
const Expr *call_scalar(Definition *d, const char *name, DType type);
bool call_string_is(Definition *d, const char *name, const char *value);
// An attribute that holds ONNX's number for a type.
DType call_dtype(Definition *d, const char *name);

// Elements and sizes are expressions; integers that only the run knows become new symbols. Bounds
// are elements for which LARGEST_SIZE is as good as anything greater. The rest must be constants.
ExprList call_elements(Definition *d, const char *name);
ExprList call_bounds(Definition *d, const char *name);
ExprList call_sizes(Definition *d, const char *name);
ExprList call_shape(Definition *d, const char *name); // sizes that are not negative
IntegerList call_integers(Definition *d, const char *name);
int64_t call_integer(Definition *d, const char *name);
RealList call_reals(Definition *d, const char *name);
// Counted from the front, and distinct.
int call_axis(Definition *d, const char *name, int axis_count);
IntegerList call_axes(Definition *d, const char *name, int axis_count);
IntegerList axes_normalise(Definition *d, const char *name, IntegerList axes, int axis_count);

// Brings into scope what the builder has read.
void call_take_symbols(Definition *d);

// Adds the next result, if the call asks for it. The first rounds it as ops/widening.h says.
void call_yield(Definition *d, Tensor t);
void call_yield_exactly(Definition *d, Tensor t);
// Adds the next result of a row whose work a built-in function does, which writes them all.
void call_yield_external(Definition *d, DType type, ExprList shape);

#define invalid(d, ...) fail((d)->c, ERROR_INVALID, __VA_ARGS__)
#define unsupported(d, ...) fail((d)->c, ERROR_UNSUPPORTED, __VA_ARGS__)

// A condition on sizes, with a `{}` in `text` for each value. It fails now if it is false, is left
// to the run if it is open, and is a fact afterwards.
#define require(d, condition, text, ...)                                                           \
  require_that(d, condition, (Message){text, LIST_OF((d)->c, ExprList, __VA_ARGS__)})
void require_that(Definition *d, const Expr *condition, Message message);
// Both return the simpler of the two sizes.
const Expr *require_equal(Definition *d, const Expr *a, const Expr *b, Message message);
const Expr *require_extent(Definition *d, const char *what, Tensor t, int axis, const Expr *size);
void require_rank(Definition *d, const char *what, Tensor t, int least, int most);
void require_shape(Definition *d, const char *what, Tensor t, ExprList shape);
void require_length(Definition *d, const char *what, int length, int expected);
// That the product of these sizes is at most LARGEST_SIZE, if one of them is from data.
void require_countable(Definition *d, ExprList sizes);
// `value` where a condition on data holds; elsewhere the run reports the fault, and uses `safe`.
const Expr *require_each(Definition *d, const Expr *condition, const Expr *value, const Expr *safe,
                         Message fault);
// Makes the requirement that a fault stands for, when its value depends on no data.
Message fault_message(Context *c, Message fault, const Expr *value);

// A known whole number as an index. NULL for a float that is not plainly whole.
const Expr *known_size(Definition *d, const Expr *element);
// For floats, what `builder_known` and `type_is_readable` are for integers.
const Value *reals_known(struct Builder *b, const Value *value, Site site);
bool reals_are_readable(Context *c, const Type *type);
// Whether it depends on a signed number that the run reads, which may be anything.
bool size_is_from_data(Definition *d, const Expr *size);
// The elements of a result, if they follow from what is known of the arguments.
bool known_elements(Definition *d, const Buffer *result, ExprList *elements);

// Formulas; formula.c describes them. `_1`, `_2`, ... are the tensors given.
#define compute(d, formula, ...)                                                                   \
  formula_compute(d, formula, LIST_OF((d)->c, TensorList, __VA_ARGS__))
Tensor formula_compute(Definition *d, const char *formula, TensorList tensors);
// Yields the results of the row's own formula.
void formula_yield(Definition *d);
// Computes the row's own formula with `axes` as given. Unless `keep`, no buffer has those axes.
Tensor formula_reduce(Definition *d, IntegerList axes, bool keep);

// The `def` of a function of ops/*.tns; and the parts of a row that one of them composes.
const Syntax *ops_function(Context *c, const char *name);
bool ops_is_composed(const Binding *call);
ValueList ops_compose(struct Builder *b, const Binding *call);
// A row whose `graph` and `tables` serve a call that has strings in place of numbers; or NULL.
const Operator *ops_row_for_strings(const Binding *call);

// Runs a function of ops/*.tns. Its parameters are `tensors` and then its result, which has this
// type and shape and which it must fill.
Tensor script_call(Definition *d, const char *name, TensorList tensors, DType type, ExprList shape);

// Yields the results of a user's operator.
void user_yield(Definition *d);
// An external function gives all of its results, however few the call asks for. The second says
// how it is called, once those exist.
void user_yield_external(Definition *d);
const struct External *user_external(Definition *d);
// One with a schedule is its script's kernel as it stands, for the steps to find their names.
const Instance *user_instantiate_scheduled(Definition *d);

const Instance *definition_instantiate(Context *c, SymbolList symbols, const Facts *facts,
                                       const Binding *call, int result_count);
const Instance *definition_instantiate_in(struct Builder *b, Binding *call);

#endif
