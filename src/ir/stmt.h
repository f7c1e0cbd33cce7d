// Statements: loops around named blocks, and what blocks are lowered to.
//
// A let or an allocation holds for the rest of its list. Variables and buffers share one namespace,
// and no name shadows another. While a kernel has blocks, its loops and blocks have unique names.
#ifndef TENON_IR_STMT_H
#define TENON_IR_STMT_H

#include "ir/facts.h"
#include "ir/walk.h"

typedef struct Stmt Stmt;
typedef LIST(const Stmt *) StmtList;

// X(kind, spelling)
#define LOOP_KINDS(X)                                                                              \
  X(SERIAL, "range")                                                                               \
  X(PARALLEL, "parallel")                                                                          \
  X(VECTORIZED, "vectorize")                                                                       \
  X(UNROLLED, "unroll")                                                                            \
  X(TENSORIZED, "tensorize")                                                                       \
  X(THREAD, "bind")

typedef enum LoopKind {
#define X(kind, spelling) LOOP_##kind,
  LOOP_KINDS(X)
#undef X
} LoopKind;

// Counts from 0 below `extent`.
typedef struct Loop {
  const Expr *variable, *extent;
  LoopKind kind;
  union {
    Name thread;      // THREAD: "threadIdx.x"
    Name instruction; // TENSORIZED: "dot_int16"
  };
  StmtList body;
} Loop;

// A variable of a block. Wherever the predicate holds, 0 <= binding < extent.
typedef struct Axis {
  const Expr *variable, *extent, *binding;
  bool reduces;
} Axis;

typedef LIST(Axis) AxisList;

// The unit of scheduling. Its instances may run in any order, except that those which differ only
// in reduction axes update the same elements, one after another.
//
// A loop that the binding of a reduction axis uses is a reduction loop of the block. `init` runs
// once for each point of the spatial axes, before the first of those loops, even if they are empty.
// The predicate is over loop variables; its terms that use a reduction loop do not apply to `init`.
typedef struct Block {
  Name name;
  AxisList axes;
  const Expr *predicate;
  StmtList init, body; // lets, then stores; they may also use the variables of enclosing loops
  bool opaque;         // holds any statements, and its instances keep their order
} Block;

// Text with a `{}` for each value, and `{{` and `}}` for braces.
typedef struct Message {
  const char *text;
  ExprList values;
} Message;

typedef LIST(Message) MessageList;

// What a call knows about the model, so that its kernel need not.
typedef struct Site {
  StringList origins; // the names of the model's nodes
  MessageList faults; // one for each check of the kernel; the first `{}` is the offending value
} Site;

typedef enum StmtKind {
  STMT_LOOP,
  STMT_BLOCK,
  STMT_LET,
  STMT_STORE,
  STMT_ALLOCATE,
  STMT_IF,
  STMT_WHILE,
  STMT_BREAK,
  STMT_ATOMIC,
  STMT_CHECK,
  STMT_PREFETCH,
  STMT_BARRIER,
  STMT_SHUFFLE,
  STMT_INSTRUCTION,
  STMT_ASSERT,
  STMT_CALL,
} StmtKind;

struct Stmt {
  StmtKind kind;
  union {
    Loop loop;
    Block block;
    struct {
      const Expr *variable, *value;
    } let;
    struct {
      const Expr *target, *value; // the target is a LOAD, or a PARTIAL of one
    } store;
    struct {
      const Buffer *buffer;
      const Expr *address; // where it lies in another buffer; NULL until scratch is planned
    } allocate;
    struct {
      const Expr *condition;
      StmtList then, otherwise;
    } branch;
    struct {
      const Expr *condition;
      StmtList body;
    } repeat;
    struct {
      const Expr *target, *value; // the target is a scalar LOAD
      const Expr *old;            // the variable for what the target held before; or NULL
    } atomic;
    struct {
      const Expr *value; // evaluated for its CHECKED nodes alone
    } check;
    struct {
      const Expr *target; // a scalar LOAD, which may be out of range
    } prefetch;
    struct {
      const Expr *variable, *value, *mask; // the mask is a constant index
    } shuffle;
    struct {
      const struct Instruction *op; // see ir/instruction.h
      const Expr *variable;         // bound as a let's is; NULL if it gives no value
      ExprList operands;
    } instruction;
    struct {
      const Expr *condition;
      Message message;
    } assertion;
    struct {
      const struct Kernel *kernel;
      ExprList arguments; // an ADDRESS for each parameter, then each size
      Site site;
    } call;
  };
};

const char *loop_kind_name(LoopKind kind);
// The Names that a loop may be bound to: "blockIdx.x" to "threadIdx.z", and "vthread".
StringList thread_names(Context *c);
// Whether it has a constant extent, and becomes straight code.
static inline bool loop_is_tile(const Loop *loop) {
  return loop->kind == LOOP_UNROLLED || loop->kind == LOOP_VECTORIZED ||
         loop->kind == LOOP_TENSORIZED;
}

const Stmt *stmt_loop(Context *c, Loop loop);
const Stmt *loop_with_body(Context *c, const Stmt *loop, StmtList body);
const Stmt *stmt_block(Context *c, Block block); // a NULL predicate is true
const Stmt *stmt_let(Context *c, const Expr *variable, const Expr *value);
const Stmt *stmt_store(Context *c, const Expr *target, const Expr *value);
const Stmt *stmt_allocate(Context *c, const Buffer *buffer, const Expr *address);
const Stmt *stmt_if(Context *c, const Expr *condition, StmtList then, StmtList otherwise);
// Ends when the condition is false, or once any check of the kernel has failed.
const Stmt *stmt_while(Context *c, const Expr *condition, StmtList body);
// Leaves the innermost `while` or loop, which is serial or unrolled, and in the same block.
const Stmt *stmt_break(Context *c);
// Adds to an element in one indivisible step. `old` is bound as a let's variable is, unless NULL.
const Stmt *stmt_atomic(Context *c, const Expr *target, const Expr *value, const Expr *old);
// Records the check `number` and its `offender` unless `condition` holds; the kernel goes on.
const Stmt *stmt_check(Context *c, int64_t number, const Expr *condition, const Expr *offender);
const Stmt *stmt_prefetch(Context *c, const Expr *target);
// Waits for all threads of the block, each of which then sees what the others have written to
// shared and global memory. All of them must reach it together. In sequential code it does nothing.
const Stmt *stmt_barrier(Context *c);
// Binds `variable`, as a let does, to the `value` of the thread whose number in the block is this
// one's xor `mask`. The two are in one warp, all of which must reach it together. It is a statement
// so that no pass takes it for a value, which it could move or guard.
const Stmt *stmt_shuffle(Context *c, const Expr *variable, const Expr *value, const Expr *mask);
const Stmt *stmt_instruction(Context *c, const struct Instruction *op, const Expr *variable,
                             ExprList operands);
const Stmt *stmt_assert(Context *c, const Expr *condition, Message message);
const Stmt *stmt_call(Context *c, const struct Kernel *kernel, ExprList arguments, Site site);
StmtList stmt_list(Context *c, const Stmt *only);

// The LOAD that a store or an atomic writes, without its PARTIAL; NULL for any other statement.
const Expr *stmt_target(const Stmt *s);
// The variable that a let or a statement like it binds for the rest of its list, or NULL; and such
// a statement with another variable.
const Expr *stmt_variable(const Stmt *s);
const Stmt *stmt_with_variable(Context *c, const Stmt *s, const Expr *variable);
// The let and the store that do what an atomic does, where no other thread is at work.
StmtList stmt_atomic_alone(Context *c, const Stmt *atomic);
// For `t = t + x` or `t = x + t`, also with *, min, max, and, or: x. Otherwise NULL.
const Expr *stmt_term(const Stmt *store);
// A block's init and then its body.
StmtList block_statements(Context *c, const Block *block);
// Whether the loop over `variable` is one of the block's reduction loops.
bool block_reduces_over(Context *c, const Block *block, const Expr *variable);

// A statement's own expressions (not the variables it binds) and its own lists of statements, for
// passes that treat most kinds alike: one by one, with NULL after the last, or as fresh lists.
// `stmt_rebuild` takes lists of the same lengths, and returns `s` itself if nothing differs.
const Expr *stmt_expression(const Stmt *s, int position);
const StmtList *stmt_body(const Stmt *s, int position);
typedef LIST(StmtList) BodyList;
ExprList stmt_expressions(Context *c, const Stmt *s);
BodyList stmt_bodies(Context *c, const Stmt *s);
const Stmt *stmt_rebuild(Context *c, const Stmt *s, ExprList expressions, BodyList bodies);

// What holds inside the body number `body` of `s`, and what holds after `s`.
const Facts *stmt_facts_inside(Context *c, const Facts *facts, const Stmt *s, int body);
const Facts *stmt_facts_after(Context *c, const Facts *facts, const Stmt *s);

// Rebuilds bottom-up: `change` gets each statement over its changed bodies, with the facts that
// hold there, and returns what stands in its place.
typedef StmtList StmtChange(Context *c, const Facts *facts, const Stmt *s, void *data);
StmtList stmts_transform(Context *c, const Facts *facts, StmtList list, StmtChange *change,
                         void *data);
// Applies `expr_transform`, or a substitution, to every expression, targets included. A
// substitution also reaches the shapes of the allocations.
StmtList stmts_transform_exprs(Context *c, StmtList list, ExprChange *change, void *data);
StmtList stmts_substitute(Context *c, StmtList list, ExprList from, ExprList to);
StmtList stmts_substitute_one(Context *c, StmtList list, const Expr *from, const Expr *to);
// Moves every access and the allocation of one buffer to another of the same rank.
StmtList stmts_replace_buffer(Context *c, StmtList list, const Buffer *from, const Buffer *to);

// Every statement of one kind, outermost first; every distinct expression of one kind.
StmtList stmts_find(Context *c, StmtList list, StmtKind kind);
ExprList stmts_find_exprs(Context *c, StmtList list, ExprKind kind);
// The distinct LOADs that are read, and those that are written. An atomic's target is in both.
ExprList stmts_reads(Context *c, StmtList list);
ExprList stmts_writes(Context *c, StmtList list);
bool stmts_write_to(Context *c, StmtList list, const Buffer *buffer);
// Whether a `break` in `body` leaves the loop that has this body.
bool stmts_break(StmtList body);
bool stmts_use(Context *c, StmtList list, const Expr *variable);
bool stmts_touch(Context *c, StmtList list, const Buffer *buffer); // read it or write it
// Reserves every name that the statements bind.
void stmts_reserve_names(Context *c, StmtList list, Namer *namer);

// Substitutes the lets of a list of lets and then stores, leaving stores that all read before any
// writes. `stmts_share` is the reverse: it names what is computed twice outside of guarded
// branches.
StmtList stmts_expand_lets(Context *c, StmtList list);
StmtList stmts_share(Context *c, StmtList stores, Namer *namer, const char *prefix);
// The block's statements with their lets expanded; an opaque block's as they are.
StmtList block_stores(Context *c, const Block *block);

#endif
