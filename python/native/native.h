// The extension `tenon._native`: tenon/runtime.h for Python, in the limited API. It holds what must
// be fast or must outlive a call, and leaves classes and wording to python/tenon. Python sees each
// of the runtime's objects as a capsule. _native.pyi describes every function.
//
// As in Python's own API, NULL or false means that an exception is set.
#ifndef TENON_NATIVE_H
#define TENON_NATIVE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "tenon/runtime.h"

// Each file's functions.
extern PyMethodDef model_methods[];

// errors.c

// Raises the runtime's last error. Returns NULL.
PyObject *error_raise(void);
// Raises the class of that name in tenon.errors. The format is PyErr_Format's. Returns NULL.
PyObject *error_format(const char *kind, const char *format, ...);

// A stretch of C that runs without the GIL, and may call back into Python.
typedef struct Excursion {
  struct Excursion *outer;
  PyThreadState *thread;
  PyObject *raised; // by the latest callback that failed on this thread
  char message[96]; // the start of what C was told about it
} Excursion;

void excursion_begin(Excursion *excursion);
// Takes the GIL back. If `status` is a failure, raises it.
bool excursion_end(Excursion *excursion, TenonStatus status);
// Makes the exception that is set into the runtime's last error, and returns its kind.
TenonStatus error_hand_to_c(void);

// Text from a model need not be UTF-8.
PyObject *text_from_c(const char *text);

#endif
