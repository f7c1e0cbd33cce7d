// Graph functions and modules. A graph is typed SSA bindings in order. The module's own bindings
// are its constants: data, and calls on other constants, which are evaluated only when someone
// needs their bytes. Build both with ir/builder.h.
//
// The branches of an `if` and the body of a loop are regions: graphs that belong to one binding.
// A region is closed. It shares the constants, the symbols and the facts of the place where it
// stands, and every other value that it takes from there is a capture: one more parameter, of the
// same name, shape and strides as the value that the binding passes for it.
//
// A size that depends on data is a symbol that a binding reads from a tensor. It is in scope for
// the rest of that graph, and no result of a region or of a called function has it in its type.
#ifndef TENON_IR_GRAPH_H
#define TENON_IR_GRAPH_H

#include "ir/kernel.h"

typedef struct Value Value;
typedef struct Binding Binding;
typedef struct Graph Graph;
typedef LIST(const Graph *) GraphList;
typedef LIST(const Value *) ValueList;
typedef LIST(const Binding *) BindingList;

// Where a tensor's elements are. Operators never see this.
typedef struct Layout {
  const Value *storage; // the value that owns the memory; NULL if this one does
  const Expr *offset;   // in elements
  ExprList strides;
} Layout;

typedef enum TypeKind { TYPE_TENSOR, TYPE_TUPLE } TypeKind;

typedef struct Type Type;
typedef LIST(const Type *) TypeList;

enum { MAX_KNOWN_ELEMENTS = 64 };

// No tensor has more elements, so sums and small multiples of sizes cannot overflow.
#define LARGEST_SIZE ((int64_t)1 << 48)

struct Type {
  TypeKind kind;
  TypeList parts; // of a tuple
  DType element;
  ExprList shape;
  Layout layout;
  // A small tensor's elements, row-major, where they are known as expressions over the symbols. An
  // integer that is a size is a cast of an index.
  bool known;
  ExprList elements;
  const struct Contents *contents; // of a sequence or an optional, see ir/object.h; or NULL
};

const Type *type_tensor(Context *c, DType element, ExprList shape); // row-major, in its own memory
const Type *type_of_buffer(Context *c, const Buffer *buffer);
const Type *type_with_layout(Context *c, const Type *type, Layout layout);
const Type *type_with_elements(Context *c, const Type *type, ExprList elements);
bool type_is_row_major(Context *c, const Type *type);
// The number of elements, or -1 if it depends on a symbol.
int64_t type_count(Context *c, const Type *type);
// Whether it is a fixed number of integers or bools, few enough to be known.
bool type_is_readable(Context *c, const Type *type);
ExprList type_extents(Context *c, const Type *type); // of all its parts, in order
const Type *type_tuple(Context *c, TypeList parts);
// Without layouts and known elements, in any part.
const Type *type_plain(Context *c, const Type *type);
const Type *type_substitute(Context *c, const Type *type, ExprList from, ExprList to);
// Whether they differ in nothing but extents and layouts; and whether the extents provably match
// too.
bool types_alike(const Type *a, const Type *b);
bool types_agree(Context *c, const Facts *facts, const Type *a, const Type *b);
const char *type_spell(Context *c, const Type *type); // "tuple[float32[n], int8[2]]"

struct Value {
  Name name;         // an identifier, unique in the module
  const char *label; // the model's name for it, any text; or NULL
  const Type *type;
  const Binding *definition; // NULL for a parameter
};

const char *value_label(const Value *value); // what a message calls it
bool value_is_constant(const Value *value);
ValueList constant_sources(Context *c, const Value *constant); // the data that it is made from
const Value *value_storage(const Value *value);                // itself, if it owns its memory
bool data_is_uniform(Context *c, const Value *data);           // whether all its elements are equal

typedef enum AttributeKind {
  ATTRIBUTE_INTEGER,
  ATTRIBUTE_REAL,
  ATTRIBUTE_STRING,
  ATTRIBUTE_INTEGERS,
  ATTRIBUTE_REALS,
  ATTRIBUTE_EXPRESSIONS, // typed, over the symbols
  ATTRIBUTE_STRINGS,     // of Names
} AttributeKind;

typedef LIST(double) RealList;

typedef struct Attribute {
  Name name;
  AttributeKind kind;
  union {
    int64_t integer;
    double real;
    const char *string;
    IntegerList integers;
    RealList reals;
    ExprList expressions;
    NameList strings;
  };
} Attribute;

typedef LIST(Attribute) AttributeList;

// NULL if there is none of that name.
static inline const Attribute *attribute_find(AttributeList attributes, const char *name) {
  FOR_RANGE (i, attributes.count)
    if (string_equal(attributes.items[i].name, name)) return &attributes.items[i];
  return NULL;
}

typedef enum BindingKind {
  BINDING_OPERATOR, // results = operator(arguments, attributes)
  BINDING_KERNEL,   // results = kernel(arguments); its sizes are the graph's symbols of those names
  BINDING_CHECK,    // stops the run unless a condition on symbols holds; it is a fact from then on
  BINDING_READ,     // no results: binds a symbol to each element of the one argument, row-major
  BINDING_DATA,     // a constant's bytes, row-major
  BINDING_STORAGE,  // memory for later values to lie in; or the block that a slot points to
  BINDING_VIEW,     // no work: the result's layout finds its elements among those of the arguments
  BINDING_CALL,     // results = callee(arguments), one for each output of an earlier graph
  BINDING_TUPLE,    // one result, whose items are the arguments
  BINDING_ITEM,     // one result: an item of the one argument
  BINDING_IF,       // results = the outputs of one of two regions
  BINDING_LOOP,     // results = the carried values after the last iteration, then the stacked ones
} BindingKind;

// An `if` or a loop. Its arguments are the deciding tensor if there is one, then the first values
// of what a loop carries, then what it scans, then the captures of each region in turn.
//
// A loop's body takes the number of the iteration, an int64 of rank 0, and the carried values. It
// gives the next carried values, of the same types. A count below 1 means no iteration.
//
// A loop whose count is an expression may also scan and stack, both in place. After the carried
// values, iteration `i` takes row `i` of each scanned tensor, with the strides that it has there.
// Its last outputs are row `i` of the stacked results, which a conditional loop cannot have.
typedef struct Control {
  // What decides: the condition of an `if`, or the most iterations of a loop. It is an expression
  // over the symbols, or a tensor of one element. A conditional loop may have neither.
  const Expr *expression;
  bool by_tensor;
  bool conditional; // a loop that runs only while its first carried value, one bool, is true
  int scanned, stacked;
  GraphList regions; // the branches for true and for false; or the body
} Control;

struct Binding {
  BindingKind kind;
  bool constant;       // belongs to the module
  ValueList arguments; // an operator's omitted argument is NULL
  ValueList results;
  Site site;
  union {
    struct {
      const struct Operator *op;
      AttributeList attributes;
      const struct Instance *instance; // the definition at these types; the builder fills it in
    } call;
    const Kernel *kernel; // its buffers cover the arguments and results, perhaps with axes merged
    struct {
      const Expr *condition;
      Message message;
    } check;
    struct {
      SymbolList symbols; // an element beyond its symbol's range counts as the end of that range
      const char *label;  // what messages call the argument
    } read;
    struct {
      const void *bytes; // of any alignment
      const char *path;  // the file that they are mapped from, or NULL
      int64_t offset;
      bool trainable; // its elements are never known, and equal data is not the same data
    } data;
    const Graph *callee;
    int item;
    Control control;
  };
};

// Its arguments, but for those that are omitted, and then its results.
ValueList binding_values(Context *c, const Binding *binding);
SymbolList binding_symbols(const Binding *binding); // none, but for a read
// The symbol for an element of that type.
Symbol symbol_of_element(Context *c, DType element, Name name);
GraphList binding_regions(const Binding *binding); // none, but for an `if` or a loop
// Whether it is or holds a check or a script's `assert`, which matters even if no result does.
bool binding_asserts(Context *c, const Binding *binding);

// The parts of the arguments of an `if` or a loop.
const Value *control_tensor(const Binding *binding); // or NULL
ValueList control_carried(const Binding *binding);
ValueList control_scanned(const Binding *binding);
ValueList control_captured(const Binding *binding, int region);
// The inputs of a loop's body that stand for its scanned tensors, and the type of such an input.
ValueList control_rows(const Binding *binding);
const Type *type_of_row(Context *c, const Type *type);
// The type of the result that stacks rows of this type.
const Type *control_stacked_type(Context *c, const Facts *facts, const Binding *loop,
                                 const Type *row);
// What holds at the start of a region, given what holds at the binding.
const Facts *control_facts(Context *c, const Facts *facts, const Binding *binding, int region);
// Whether a value can be the condition of an `if`, or the count of a loop.
bool control_can_decide(Context *c, BindingKind kind, const Type *type);

// What each symbol of a callee is, in terms of the caller's.
typedef struct Sizes {
  ExprList symbols, values;
} Sizes;

// Refuses arguments that differ from the callee's parameters in more than their extents.
Sizes callee_sizes(Context *c, const Binding *call);
Binding check_substitute(Context *c, const Binding *check, Sizes sizes);

typedef struct Output {
  const char *label;
  const Value *value;
} Output;

typedef LIST(Output) OutputList;

// A region has the name of the function that it lies in, and the symbols of the place.
struct Graph {
  Name name;
  SymbolList symbols; // in a function, each is a whole extent of some parameter
  ValueList parameters;
  int captures; // how many of a region's parameters, at the end, are captures
  BindingList bindings;
  OutputList outputs;
};

// A graph's parameters up to its captures, and its captures.
ValueList graph_inputs(const Graph *graph);
ValueList graph_captures(const Graph *graph);
ValueList graph_results(Context *c, const Graph *graph);       // the values of its outputs
SymbolList graph_read_symbols(Context *c, const Graph *graph); // not those of its regions
bool graph_reads_sizes(Context *c, const Graph *graph);        // in it or in its regions
// What holds after a binding, or at the end of a graph, given what holds before it.
const Facts *binding_facts(Context *c, const Facts *facts, const Binding *binding);
const Facts *graph_facts(Context *c, const Facts *facts, const Graph *graph);
// The graph, and then its regions at any depth, each before its own.
GraphList graph_with_regions(Context *c, const Graph *graph);

typedef LIST(const struct Syntax *) RuleList;

typedef struct Module {
  BindingList constants;
  KernelList kernels; // with unique names, callees first
  GraphList graphs;   // the functions, callees first; the last is the entry
  RuleList rules;     // a user's rewrites, until their pass has run
  const char *after;  // in a dump, the row of the pipeline that made it; else NULL
} Module;

// Who reads each value: a binding once for each time that it is an argument.
typedef struct Uses {
  Map readers, outputs;
} Uses;

Uses graph_uses(Context *c, const Graph *graph);
BindingList uses_readers(const Uses *uses, const Value *value);
bool uses_is_output(const Uses *uses, const Value *value);
// The one binding that reads `value`, if it is no output and nothing else reads it; or NULL.
const Binding *uses_only_reader(const Uses *uses, const Value *value);

#endif
