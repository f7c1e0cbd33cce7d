// The syntax of the options that give sizes, shared by the compiler and by `tenon run`. The
// parsers fail as invalid input.
#ifndef TENON_DRIVER_SHAPES_H
#define TENON_DRIVER_SHAPES_H

#include "import/import.h"

// A name in double quotes, inside which a backslash stands for the character after it. Returns
// NULL, and leaves the cursor, if none starts there.
const char *shapes_accept_quoted(Context *c, const char **cursor);

// "x:[1,3,224,224] mask:[1,128]". An extent of -1 or ? is left open.
InputShapeList shapes_parse_inputs(Context *c, const char *text);
// "batch=1" or "seq=1..512".
DimensionRange shapes_parse_dimension(Context *c, const char *text);

#endif
