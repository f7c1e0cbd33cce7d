// Asks about devices, and waits for them.
#include "native.h"

int parse_stream(PyObject *number, void *stream) {
  return (*(void **)stream = PyLong_AsVoidPtr(number)) || !PyErr_Occurred();
}

static PyObject *device_attribute(PyObject *Py_UNUSED(self), PyObject *arguments) {
  DLDevice device;
  int attribute;
  if (!PyArg_ParseTuple(arguments, "O&i", parse_device, &device, &attribute)) return NULL;
  TenonValue value;
  if (tenon_device_attribute(device, (TenonDeviceAttribute)attribute, &value)) return error_raise();
  return value_hand_to_python(&value);
}

static PyObject *device_synchronise(PyObject *Py_UNUSED(self), PyObject *arguments) {
  DLDevice device;
  void *stream;
  if (!PyArg_ParseTuple(arguments, "O&O&", parse_device, &device, parse_stream, &stream))
    return NULL;
  Excursion excursion;
  excursion_begin(&excursion);
  if (!excursion_end(&excursion, tenon_device_synchronise(device, stream))) return NULL;
  return Py_NewRef(Py_None);
}

PyMethodDef device_methods[] = {
    {"device_attribute", device_attribute, METH_VARARGS, NULL},
    {"device_synchronise", device_synchronise, METH_VARARGS, NULL},
    {0},
};
