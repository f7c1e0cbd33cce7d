// The words for what is wrong with a model, whatever its format.
#ifndef TENON_IMPORT_DIAGNOSE_H
#define TENON_IMPORT_DIAGNOSE_H

#include "base/system.h"
#include "import/import.h"

// The verdict on a file that Git LFS has not replaced by its contents; NULL for any other.
const char *diagnose_pointer(Bytes file);

// What a file that is no model seems to be, and what to do, in words that can follow its name. It
// is NULL if the file's first bytes tell nothing.
const char *diagnose_file(Bytes file);

// "choose from 'a', 'b'", or, of many names, those that are most like the wrong one.
const char *diagnose_choices(Context *c, const char *wrong, NameList names);

// Why one of ONNX's own operators is left out on purpose, in words that can follow its name; or "".
const char *diagnose_omission(const char *op);

// A line for each refusal with its nodes, and the way out.
const char *diagnose_refusals(Context *c, const char *path, RefusalList refusals);

#endif
