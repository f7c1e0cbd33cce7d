// Calls packed functions from Python, makes Python's callables into them, and reaches the registry.
#include "native.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
  int copy;
  Py_ssize_t length; // of `writable`; or -1, if only the last lent tensor is an output
  char writable[];   // by position: whether a tensor that is lent there is an output
} Callback;

// Each callback's callable, by its address. C may keep a callback until after the interpreter has
// gone, so the callables are kept here, where Python can let go of them all at exit.
static PyObject *callables;

static TenonStatus refuse_at_exit(void) {
  return tenon_set_error(TENON_ERROR_INVALID, "a Python function was called after Python's exit");
}

static bool is_output(const Callback *callback, const TenonValue *arguments, int32_t count,
                      int32_t position) {
  if (callback->length >= 0) return position < callback->length && callback->writable[position];
  for (int32_t i = position + 1; i < count; i++)
    if (arguments[i].code == TENON_TYPE_DLTENSOR) return false;
  return true;
}

// Fills `loans` for those that are lent.
static PyObject *take_arguments(const Callback *callback, const TenonValue *arguments,
                                int32_t count, TenonValue *loans) {
  PyObject *tuple = PyTuple_New(count);
  for (int32_t i = 0; tuple && i < count; i++) {
    if (arguments[i].code != TENON_TYPE_DLTENSOR) {
      tuple_put(&tuple, i, value_to_python(&arguments[i]));
      continue;
    }
    bool writable = is_output(callback, arguments, count, i);
    bool taken = loan_take(arguments[i].as.dltensor, writable, callback->copy, &loans[i]);
    tuple_put(&tuple, i, taken ? value_to_python(&loans[i]) : NULL);
  }
  return tuple;
}

static bool apply(const Callback *callback, PyObject *callable, const TenonValue *arguments,
                  int32_t count, TenonValue *result) {
  TenonValue *loans = PyMem_Calloc((size_t)count, sizeof *loans);
  if (!loans) return PyErr_NoMemory();
  PyObject *tuple = take_arguments(callback, arguments, count, loans);
  PyObject *returned = tuple ? PyObject_CallObject(callable, tuple) : NULL;
  bool done = returned;
  for (int32_t i = 0; done && i < count; i++)
    if (callback->copy && loans[i].code && !tenon_tensor_is_read_only(loans[i].as.tensor))
      done = loan_return(arguments[i].as.dltensor, &loans[i]);
  done = done && value_from_python(returned, result);
  Py_XDECREF(returned);
  Py_XDECREF(tuple);
  values_free(loans, count);
  return done;
}

static int call_back(void *self, const TenonValue *arguments, int32_t count, TenonValue *result) {
  if (!Py_IsInitialized()) return refuse_at_exit();
  PyGILState_STATE state = PyGILState_Ensure();
  PyObject *key = PyLong_FromVoidPtr(self);
  PyObject *callable = key ? Py_XNewRef(PyDict_GetItem(callables, key)) : NULL;
  bool done = callable && apply(self, callable, arguments, count, result);
  Py_XDECREF(callable);
  Py_XDECREF(key);
  TenonStatus status = done ? TENON_OK : PyErr_Occurred() ? error_hand_to_c() : refuse_at_exit();
  PyGILState_Release(state);
  return status;
}

static void finalise(void *self) {
  if (Py_IsInitialized()) {
    PyGILState_STATE state = PyGILState_Ensure();
    PyObject *type, *exception, *traceback; // a capsule may go while an exception is on its way
    PyErr_Fetch(&type, &exception, &traceback);
    PyObject *key = PyLong_FromVoidPtr(self);
    if (key) PyDict_DelItem(callables, key);
    Py_XDECREF(key);
    PyErr_Restore(type, exception, traceback);
    PyGILState_Release(state);
  }
  free(self);
}

static PyObject *function_create(PyObject *Py_UNUSED(self), PyObject *arguments) {
  PyObject *callable;
  const char *writable;
  Py_ssize_t length;
  int copy;
  if (!PyArg_ParseTuple(arguments, "Oz#p", &callable, &writable, &length, &copy)) return NULL;
  if (!callables && !(callables = PyDict_New())) return NULL;
  Callback *callback = malloc(sizeof *callback + (size_t)length);
  if (!callback) return PyErr_NoMemory();
  *callback = (Callback){copy, writable ? length : -1};
  if (writable) memcpy(callback->writable, writable, (size_t)length);
  TenonFunction *function;
  if (tenon_function_create(call_back, callback, finalise, &function)) {
    free(callback);
    return error_raise();
  }
  PyObject *handle = handle_wrap(TENON_TYPE_FUNCTION, function);
  PyObject *key = handle ? PyLong_FromVoidPtr(callback) : NULL;
  if (!key || PyDict_SetItem(callables, key, callable)) Py_CLEAR(handle);
  Py_XDECREF(key);
  return handle;
}

static PyObject *release_callables(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(none)) {
  if (callables) PyDict_Clear(callables);
  return Py_NewRef(Py_None);
}

static PyObject *function_call(PyObject *Py_UNUSED(self), PyObject *arguments) {
  PyObject *handle, *tuple;
  if (!PyArg_ParseTuple(arguments, "OO!", &handle, &PyTuple_Type, &tuple)) return NULL;
  TenonFunction *function = handle_object(handle, TENON_TYPE_FUNCTION);
  TenonValue *values = function ? values_from_python(tuple) : NULL, result;
  if (!values) return NULL;
  int32_t count = (int32_t)PyTuple_Size(tuple);
  Excursion excursion;
  excursion_begin(&excursion);
  bool done = excursion_end(&excursion, tenon_function_call(function, values, count, &result));
  // The result may point into an argument.
  PyObject *returned = done ? value_hand_to_python(&result) : NULL;
  values_free(values, count);
  return returned;
}

static PyObject *registry_add(PyObject *Py_UNUSED(self), PyObject *arguments) {
  const char *name;
  PyObject *handle;
  int replace;
  if (!PyArg_ParseTuple(arguments, "sOp", &name, &handle, &replace)) return NULL;
  TenonFunction *function = handle_object(handle, TENON_TYPE_FUNCTION);
  if (!function) return NULL;
  return tenon_registry_add(name, function, replace) ? error_raise() : Py_NewRef(Py_None);
}

static PyObject *registry_get(PyObject *Py_UNUSED(self), PyObject *arguments) {
  const char *name;
  if (!PyArg_ParseTuple(arguments, "s", &name)) return NULL;
  TenonValue found = {.code = TENON_TYPE_FUNCTION};
  return tenon_registry_get(name, &found.as.function) ? error_not_found()
                                                      : value_hand_to_python(&found);
}

static PyObject *registry_remove(PyObject *Py_UNUSED(self), PyObject *arguments) {
  const char *name;
  if (!PyArg_ParseTuple(arguments, "s", &name)) return NULL;
  return tenon_registry_remove(name) ? error_not_found() : Py_NewRef(Py_None);
}

static PyObject *registry_list(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(none)) {
  TenonValue names = {.code = TENON_TYPE_ARRAY};
  return tenon_registry_list(&names.as.array) ? error_raise() : value_hand_to_python(&names);
}

PyMethodDef function_methods[] = {
    {"function_create", function_create, METH_VARARGS, NULL},
    {"function_call", function_call, METH_VARARGS, NULL},
    {"release_callables", release_callables, METH_NOARGS, NULL},
    {"registry_add", registry_add, METH_VARARGS, NULL},
    {"registry_get", registry_get, METH_VARARGS, NULL},
    {"registry_remove", registry_remove, METH_VARARGS, NULL},
    {"registry_list", registry_list, METH_NOARGS, NULL},
    {0},
};
