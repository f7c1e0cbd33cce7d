// Makes owned strings.
#ifndef TENON_RUNTIME_VALUE_H
#define TENON_RUNTIME_VALUE_H

#include "runtime/error.h"

// An owned copy of `text`.
TENON_HIDDEN TenonStatus tenon_value_from_string(const char *text, TenonValue *value);

#endif
