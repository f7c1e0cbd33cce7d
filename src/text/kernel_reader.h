// The state of reading one kernel, shared by the readers of its signature and of its statements.
#ifndef TENON_TEXT_KERNEL_READER_H
#define TENON_TEXT_KERNEL_READER_H

#include "text/function.h"

typedef struct KernelReader {
  Context *c;
  ModuleReader *module;
  Names names;
  NameList bound; // a stack, from which each suite takes what it added
  Map extents;    // of the enclosing loops, by variable
  Namer *namer;   // renames what is bound, if the text goes into another kernel; or NULL
} KernelReader;

// These bring a name into scope until the end of the suite.
const Expr *bind_variable(KernelReader *r, const Syntax *name, DType type, int lanes);
const Buffer *bind_buffer(KernelReader *r, const Syntax *name, Buffer draft);

// `scope` and `strides` may be NULL.
Buffer read_buffer(KernelReader *r, const Syntax *type, const Syntax *scope, const Syntax *strides);
// Adds to `list` what one statement says.
void read_statement(KernelReader *r, const Syntax *s, StmtList *list);

#endif
