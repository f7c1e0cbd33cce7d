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
extern PyMethodDef device_methods[], function_methods[], model_methods[], module_methods[],
    string_methods[], tensor_methods[], value_methods[];

// devices.c

// A converter for PyArg_ParseTuple's O&, from the address in an int.
int parse_stream(PyObject *number, void *stream);

// errors.c

// Raises the runtime's last error. Returns NULL.
PyObject *error_raise(void);
// The same, after a look-up.
PyObject *error_not_found(void);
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

// values.c

// Text from C need not be UTF-8.
PyObject *text_from_c(const char *text);
// Takes the reference to `item`, which may be NULL. After a failure the tuple is NULL.
void tuple_put(PyObject **tuple, Py_ssize_t index, PyObject *item);
PyObject *tuple_of_extents(const int64_t *extents, int32_t count);

// Makes a capsule, which takes the reference to `object` even if that fails.
PyObject *handle_wrap(TenonType type, void *object);
void *handle_object(PyObject *handle, TenonType type);

// The value owns whatever it points to. After a failure it is none.
bool value_from_python(PyObject *object, TenonValue *value);
// Converts a tuple's items. Give the result to values_free.
TenonValue *values_from_python(PyObject *tuple);
void values_free(TenonValue *values, Py_ssize_t count);
PyObject *value_to_python(const TenonValue *value);
// The same, and releases the value.
PyObject *value_hand_to_python(TenonValue *value);

// Converters for PyArg_ParseTuple's O&, from (code, bits, lanes) and from (type, index).
int parse_dtype(PyObject *tuple, void *dtype);
int parse_device(PyObject *tuple, void *device);

// objects.c

// A copy of an output that is a sequence or an optional: a list of arrays, an array, or None.
PyObject *object_to_python(const TenonTensorInfo *port, PyObject *adapter, const void *held);

// strings.c

bool dtype_is_string(DLDataType dtype);
PyObject *strings_to_list(const DLTensor *tensor); // of a dense one

// loans.c

// Makes a tensor of one that C only lends. Without `copy`, it points into the lender's memory.
bool loan_take(const DLTensor *lent, bool writable, bool copy, TenonValue *taken);
// Brings what was written to a copy back to the lender.
bool loan_return(const DLTensor *lent, const TenonValue *taken);

#endif
