// The printer that the languages of the C family share. It knows names, scopes, precedence and
// control flow, and asks a dialect for whatever those languages spell differently.
#ifndef TENON_EMIT_PRINTER_H
#define TENON_EMIT_PRINTER_H

#include "emit/emit.h"

// How tightly an expression binds. Whatever a reader could doubt is LOOSE.
typedef enum Grip {
  GRIP_LOOSE,
  GRIP_AND,
  GRIP_COMPARISON,
  GRIP_SUM,
  GRIP_PRODUCT,
  GRIP_PREFIX,
  GRIP_ATOM,
} Grip;

// The type of a value.
typedef struct Form {
  DType type;
  int lanes;
} Form;

// A string is printed as its handle.
static inline Form form_of(const Expr *e) {
  return (Form){e->type == DTYPE_STRING ? DTYPE_UINT64 : e->type, e->lanes};
}

// A printed expression.
typedef struct Code {
  const char *text;
  Grip grip;
  Form form;
  const Expr *constant; // the scalar in every lane, if that is known
} Code;

typedef LIST(Code) CodeList;

// A vector's elements in memory: lane i is at `pointer` + i, + i * `stride`, or + `offsets`[i].
// The parts that an access lacks have no text.
typedef struct Access {
  Form form;
  Code pointer, stride, offsets, active;
  bool in_thirds; // the stride is 3
  Scope scope;    // this and the next are for devices
  int alignment;  // of the pointer, in bytes
} Access;

typedef enum LocalKind {
  LOCAL_VALUE,
  LOCAL_VARIABLE,
  LOCAL_ARRAY,
  LOCAL_POINTER,
  LOCAL_ADDRESS, // the host's TenonAddress of a buffer on the device
} LocalKind;

// Something that a name of the IR stands for.
typedef struct Local {
  LocalKind kind;
  const char *type; // for an array, that of a pointer to it
  const char *name;
  bool read_only;
  Scope scope;        // of the memory that a pointer points to
  struct Local *root; // what a pointer points into
  struct Function *function;
  int line; // of its declaration
  bool used;
} Local;

typedef LIST(Local *) LocalList;

// The body of a kernel, or of a loop that is printed as a function of its own.
typedef struct Function {
  StringList lines;
  int depth;
  LocalList scope, captures; // what it declares, and what it uses of the kernel around it
} Function;

typedef struct Printer Printer;

typedef struct Dialect {
  const char *reserved; // words that no name may be, with a space on either side
  bool (*reserves)(Printer *p, const char *name); // any more of them; or NULL
  // A macro that claims, at no cost, that control may go on at a label; or NULL.
  const char *may_leave;
  const char *(*type)(Printer *p, Form form);
  Code (*literal)(Printer *p, const Expr *constant);
  const char *(*math)(Printer *p, const char *name, DType type); // a function of libm's
  // Any kind but the leaves, accesses, hints and CONDITIONAL. The last operand of a CHECKED is its
  // number. A RAMP may have any integer type.
  Code (*operate)(Printer *p, ExprKind kind, Form form, CodeList operands);
  Code (*load)(Printer *p, Access access);
  Code (*store)(Printer *p, Access access, Code value);
  Code (*atomic_add)(Printer *p, Access access, Code value); // gives the old value
  Code (*likely)(Printer *p, Code condition);
  Code (*has_failed)(Printer *p); // whether a check has, in any thread
  Code (*worker)(Printer *p);
  const char *(*array_suffix)(Printer *p);
  // Prints the statements that have no common spelling: a loop that is not serial, a prefetch, an
  // assertion, a call, and whatever concerns a block's threads.
  void (*statement)(Printer *p, const Stmt *s);
} Dialect;

struct Printer {
  Context *c;
  const Target *target;
  const Dialect *dialect;
  const char *prefix;

  // The file, in order. `defined` holds the names of what it has so far.
  Text preamble, helpers, functions;
  Map defined;
  int next_call, next_launch;
  bool anonymous; // names are numbered, and messages are empty

  // Of a device's source; NULL in C.
  const struct DeviceLanguage *language;
  const char *helper_start, *const *spaces;

  // The kernel being printed.
  const Kernel *kernel;
  Function *function;
  const Facts *facts;
  Namer namer;
  Map names, locals;
  DType index;                   // the integer that holds an index
  const struct Launch *launches; // in C, those that are still to be printed
  Map alignments;                // on a device; see alignment.h
};

Code code_make(Printer *p, Form form, Grip grip, const char *pattern, ...) PRINTF_LIKE(4, 5);
// The text, in parentheses unless it binds at least as tightly as `grip`.
const char *code_operand(Printer *p, Code code, Grip grip);
Code code_infix(Printer *p, Form form, Grip grip, Code left, const char *symbol, Code right);
Code code_call(Printer *p, Form form, const char *function, CodeList arguments);
Code code_convert(Printer *p, Form form, Code value); // a cast, as C writes one
// "float x", "float *x"
const char *code_declaration(Context *c, const char *type, const char *name);

// The text with an underscore for whatever is not a letter or a digit.
const char *printer_identifier(Context *c, const char *text);
// True the first time that it is asked about `name`.
bool printer_lacks(Printer *p, const char *name);
void printer_line(Printer *p, const char *pattern, ...) PRINTF_LIKE(2, 3);
void printer_begin_kernel(Printer *p, const Kernel *kernel);
// The kernel under the name that this file has for it.
const Kernel *printer_callee(Printer *p, const Kernel *callee);
// Brings a name into scope. Its declaration is the next line to be printed.
Local *printer_declare(Printer *p, Name name, Local draft);
// Finds what a name stands for. Unless it is only assigned, that counts as a use.
Local *printer_find(Printer *p, Name name, bool assigned);
// Ends the scope of all but the first `count` locals of the function.
void printer_end_scope(Printer *p, int count);

Code printer_expr(Printer *p, const Expr *e);
Code printer_address(Printer *p, const Buffer *buffer, const Expr *offset);
// The whole statement, without its semicolon.
const char *printer_store(Printer *p, const Expr *target, const Expr *value);
const char *printer_pointer_type(Printer *p, DType type, Scope scope, bool read_only);
// What `e` reaches. It is a LOAD from memory, or a PARTIAL of one.
Access printer_access(Printer *p, const Expr *e);

// Without a variable, the code runs for its effects alone.
void printer_let(Printer *p, const Expr *variable, Code code);
void printer_statements(Printer *p, StmtList list);
// The loop as a serial one from `begin` below `end`; NULL stands for its own bounds.
void printer_loop(Printer *p, const Stmt *s, const char *begin, const char *end);

#endif
