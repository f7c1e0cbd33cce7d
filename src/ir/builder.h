// Builds a module binding by binding. The builder types each call, turns what an operator requires
// into checks, keeps names unique, and merges equal kernels. A graph pass is a function that is
// shown each old binding in turn and builds what replaces it.
#ifndef TENON_IR_BUILDER_H
#define TENON_IR_BUILDER_H

#include "ir/operator.h"

typedef LIST(const struct Stale *) StaleList;

typedef struct Builder {
  Context *c;
  Module module;
  Graph graph;        // the one being built; until it ends, its symbols include those read so far
  const Facts *facts; // the symbols' ranges and the checks so far
  Namer names;
  Set kernels;
  Map added_kernels, replacements;
  Map reads;           // the binding that read each symbol, and the latest for each value's name
  struct Frame *frame; // if the graph is a region: what surrounds it
  Map regions;         // those that were built here
  const Binding *composing; // the outermost call of a composition whose parts are being added
  StaleList stale;          // the bindings whose regions are still an older module's
} Builder;

Builder *builder_create(Context *c);
void builder_begin_graph(Builder *b, const char *name);
void builder_symbol(Builder *b, Symbol symbol);
void builder_output(Builder *b, const char *label, const Value *value);
void builder_end_graph(Builder *b);
// Drops the constants and kernels that no graph needs; a module without graphs keeps all. The
// builder is of no use afterwards.
const Module *builder_finish(Builder *b);

// A value's name is a wish, made unique if need be; a draft's `definition` is ignored.
const Value *builder_parameter(Builder *b, Value draft);
// Adds any binding, with new values like the drafts in its `results`, and returns it. A draft
// without a type gets the one that its operator or kernel gives. With a type, an operator's result
// must provably have that shape. Data is always constant, and small data gets known elements.
// A check that is already a fact adds nothing and returns NULL. A call, a tuple, an item, an `if`
// and a loop type their results as an operator does, and refuse arguments that do not fit.
// A composition adds its parts instead, and the binding that is returned is in no graph.
const Binding *builder_add(Builder *b, Binding draft);
// A message of an operator's call, or of any part of a composition, with its node's name in front.
Message builder_naming_node(const Builder *b, const Binding *call, Message message);
// The definition of an operator's call as it would be added here.
const Instance *builder_instantiate(const Builder *b, Binding call);
// The module's kernel that equals this one, which is added if there is none.
const Kernel *builder_kernel(Builder *b, const Kernel *kernel);

// Sizes from data. Gives the tensor with known elements: itself, or a new one over symbols that are
// read from it, or from what it was put together from. It must be `type_is_readable`. The run fails
// at an element beyond LARGEST_SIZE either way, unless it may be clamped to that.
typedef enum Exactness { KNOWN_EXACTLY, KNOWN_CLAMPED } Exactness;
const Value *builder_known(Builder *b, const Value *value, Exactness exactness, Site site);
// A vector of int64 with these known elements.
const Value *builder_sizes(Builder *b, const char *name, ExprList items, Site site);
// A size of more nodes than this stays behind the symbol that is read for it, even if it is known.
enum { LONGEST_READ_SIZE = 12 };
// The bare read, with new symbols. `names` has a wish for each, or is empty.
Binding builder_draft_read(Builder *b, const Value *value, const char *label, NameList names);
// The binding that has read the value, if its symbols are in scope; or NULL.
const Binding *builder_earlier_read(const Builder *b, const Value *value);
// Whether every symbol in the type's extents is in scope here.
bool builder_has_sizes(const Builder *b, const Type *type);
// Data or the operator `tensor`, for a result whose elements are known.
Binding draft_known(Context *c, const Value *value);

// Regions. Between `begin` and `end` everything goes into the next region of `control`, the draft
// of an `if` or a loop that has its arguments but for the captures:
//
//   Binding loop = {BINDING_LOOP, .arguments = {h0}, .control = {.expression = steps}};
//   builder_begin_region(b, &loop);
//   builder_parameter(b, (Value){"i"});   // a region's parameters need no types
//   h = builder_parameter(b, (Value){"h"});
//   builder_output(b, NULL, next);        // having added the bindings that make `next`
//   builder_end_region(b, &loop);
//   loop.results = builder_draft(b, "last", NULL, NULL);
//   builder_add(b, loop);
void builder_begin_region(Builder *b, const Binding *control);
void builder_end_region(Builder *b, Binding *control);
// Sets the open region aside and takes it up again, for one whose outputs depend on the next.
// Nothing may be added to the graph around it in between.
typedef struct OpenRegion {
  Graph graph;
  const Facts *facts;
  struct Frame *frame;
} OpenRegion;

OpenRegion builder_suspend_region(Builder *b);
void builder_resume_region(Builder *b, OpenRegion region);
// The type of a result of an `if`, from its types and the facts at the end of each branch; or NULL
// if there is none. The shapes may differ if a `condition` on the symbols decides.
const Type *branches_type(Context *c, const Expr *condition, const Facts *if_true,
                          const Facts *if_false, const Type *first, const Type *second);
// What stands for a value of any enclosing graph here: itself, or its capture. Arguments and
// outputs go through this by themselves; the storage that a layout names must.
const Value *builder_capture(Builder *b, const Value *value);

// Shorthands for bindings with one result.
ValueList builder_draft(Builder *b, const char *name, const char *label, const Type *type);
const Value *builder_data(Builder *b, const char *name, DType type, ExprList shape,
                          const void *bytes);

// Rewriting. Constants carry over as they are; `visit` sees the bindings of `graph`, over old
// values, and must give each result that is still needed a replacement. To it an `if` or a loop is
// an opaque call. Once the graph is complete, the regions of those that it kept are rewritten as
// further graphs, so their captures have what it decided: layouts, and which values are constant.
typedef struct Rewriter {
  void (*enter)(Builder *b, const Graph *graph, void *data); // optional; parameters exist by now
  void (*visit)(Builder *b, const Binding *old, void *data);
  void (*leave)(Builder *b, const Graph *graph, void *data); // optional; may edit the new outputs
  void *data;
} Rewriter;

const Module *module_rewrite(Context *c, const Module *module, Rewriter rewriter);
const Value *builder_current(Builder *b, const Value *old);
void builder_replace(Builder *b, const Value *old, const Value *replacement);
// `old` over the current values, ready to be edited and added.
Binding builder_redraft(Builder *b, const Binding *old);
// Adds `draft` and makes its results replace those of `old`.
const Binding *builder_add_for(Builder *b, const Binding *old, Binding draft);
void builder_keep(Builder *b, const Binding *old);
// For a pass that changes signatures, and so builds each graph itself: a builder that has the
// module's constants; and the end of a graph that the callers of `old` are to call.
Builder *builder_with_constants(Context *c, const Module *module);
void builder_end_graph_for(Builder *b, const Graph *old);

// Those that code is generated from, each once: none that only makes constants.
KernelList module_running_kernels(Context *c, const Module *module);
// Changes each of them. Its inputs and outputs must stay as they are.
typedef const Kernel *KernelChange(Context *c, const Kernel *kernel, void *data);
const Module *module_change_kernels(Context *c, const Module *module, KernelChange *change,
                                    void *data);

#endif
