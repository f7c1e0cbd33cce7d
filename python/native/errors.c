// Carries errors between C and Python, in both directions.
//
// C sees a callback's exception as a kind and a message. The exception itself waits in the thread's
// innermost excursion, and is raised again if C comes back with that message.
#include "native.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local Excursion *innermost;

static PyObject *from_errors_module(const char *name) {
  PyObject *module = PyImport_ImportModule("tenon.errors");
  PyObject *found = module ? PyObject_GetAttrString(module, name) : NULL;
  Py_XDECREF(module);
  return found;
}

static PyObject *last_error(void) {
  int kind = tenon_last_error_kind();
  PyObject *message = PyUnicode_FromFormat("%s", tenon_last_error());
  PyObject *make = message ? from_errors_module("from_status") : NULL;
  PyObject *error = make ? PyObject_CallFunction(make, "iO", kind, message) : NULL;
  Py_XDECREF(make);
  Py_XDECREF(message);
  return error;
}

// Takes the reference. The exception keeps its traceback and its context.
static void restore(PyObject *exception) {
  PyErr_Restore(PyObject_Type(exception), exception, PyException_GetTraceback(exception));
}

PyObject *error_raise(void) {
  PyObject *error = last_error();
  if (error) PyErr_SetObject((PyObject *)Py_TYPE(error), error);
  Py_XDECREF(error);
  return NULL;
}

PyObject *error_format(const char *kind, const char *format, ...) {
  PyErr_Clear();
  PyObject *type = from_errors_module(kind);
  if (!type) return NULL;
  va_list arguments;
  va_start(arguments, format);
  PyErr_FormatV(type, format, arguments);
  va_end(arguments);
  Py_DECREF(type);
  return NULL;
}

PyObject *error_not_found(void) { return error_format("NotFoundError", "%s", tenon_last_error()); }

void excursion_begin(Excursion *excursion) {
  excursion->outer = innermost;
  excursion->raised = NULL;
  innermost = excursion;
  excursion->thread = PyEval_SaveThread();
}

bool excursion_end(Excursion *excursion, TenonStatus status) {
  PyEval_RestoreThread(excursion->thread);
  innermost = excursion->outer;
  PyObject *raised = excursion->raised;
  if (!status) {
    Py_XDECREF(raised); // C dealt with it
  } else if (raised && strstr(tenon_last_error(), excursion->message)) {
    restore(raised);
  } else {
    PyObject *error = raised ? last_error() : error_raise();
    if (error) {
      PyException_SetContext(error, Py_NewRef(raised));
      restore(error);
    }
    Py_XDECREF(raised);
  }
  return !status;
}

static PyObject *take_exception(void) {
  PyObject *type, *exception, *traceback;
  PyErr_Fetch(&type, &exception, &traceback);
  PyErr_NormalizeException(&type, &exception, &traceback);
  if (traceback) PyException_SetTraceback(exception, traceback);
  Py_XDECREF(type);
  Py_XDECREF(traceback);
  return exception;
}

TenonStatus error_hand_to_c(void) {
  PyObject *exception = take_exception(), *describe = from_errors_module("to_status");
  PyObject *described = describe ? PyObject_CallFunctionObjArgs(describe, exception, NULL) : NULL;
  int kind = TENON_ERROR_INVALID;
  const char *message = "a Python callback raised an exception that has no text";
  if (!described || !PyArg_ParseTuple(described, "is", &kind, &message)) PyErr_Clear();

  // Dropping an exception can run any code, so the error is recorded after that.
  if (innermost) {
    PyObject *earlier = innermost->raised;
    innermost->raised = exception;
    snprintf(innermost->message, sizeof innermost->message, "%s", message);
    exception = earlier;
  }
  Py_XDECREF(exception);
  tenon_set_error((TenonStatus)kind, "%s", message);
  Py_XDECREF(described);
  Py_XDECREF(describe);
  return (TenonStatus)kind;
}
