// Constants of the type `string` hold handles, as runtime/embed/strings.h defines them. The context
// keeps the text of each.
#ifndef TENON_IR_STRINGS_H
#define TENON_IR_STRINGS_H

#include "ir/dtype.h"

struct TenonStrings *strings_table(Context *c);

Scalar string_handle(Context *c, const char *text);
const char *string_text(Context *c, Scalar handle);

#endif
