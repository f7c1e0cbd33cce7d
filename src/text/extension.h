// What a user's text adds to the compiler: `@operator` and `@external` functions, which become rows
// of the operator table, and `rewrite(...)` rules, which a module holds until their pass runs.
//
// Both stay text, since they are read anew at each use. So a module prints the lines that it still
// needs as they were written, with their file and line, and messages do not change on the way:
//
//   with source("ops.tns"):
//       #line 12
//       @operator(domain="com.example")
//       def Swish(x, *, beta=1.0):
//           return x * sigmoid(beta * x)
#ifndef TENON_TEXT_EXTENSION_H
#define TENON_TEXT_EXTENSION_H

#include "ir/operator.h"
#include "text/syntax.h"

// A file that has operators or rules, which may use its other functions and its numbers.
typedef struct Extension {
  const Source *source;
  SyntaxList statements; // the top level
  RuleList rules;
} Extension;

typedef LIST(const Extension *) ExtensionList;

// Defines the operators among a text's statements, adds its rules to `rules`, and returns the other
// statements. What the context has read before is not defined again.
SyntaxList extension_take(Context *c, SyntaxList statements, RuleList *rules);
// The same for a file, of which the rest is ignored.
void extension_include(Context *c, const char *path, RuleList *rules);
ExtensionList extension_files(Context *c); // in the order read
const Extension *extension_of_rule(Context *c, const Syntax *rule);

// The file's last function of that name; NULL if there is none, or if it is an operator.
const Syntax *extension_helper(const Extension *file, Name name);
bool extension_assigns(Context *c, const Extension *file, Name name); // at its top level
// Adds to `needed` a statement of the file, and all that it uses there or in other files.
void extension_mark(Context *c, const Extension *file, const Syntax *statement, Map *needed);

// extension_source.c: the `with source(...)` statements.
void extension_print(Context *c, const Module *module, Text *text);
SyntaxList extension_parse_source(Context *c, const Syntax *with);

#endif
