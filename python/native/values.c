// Converts between Python's objects and tagged values.
//
// Python's own scalars, text and sequences are handled here. For the rest, runtime.py supplies
// `pack`, which makes an object into a type code and a payload, and `unpack`, which does the
// reverse. The payload of one of the runtime's objects is a capsule that holds a reference to it.
#include "native.h"

#include <string.h>

enum { MAX_DEPTH = 64 }; // of arrays within arrays; a list may even hold itself

static PyObject *pack, *unpack;

static PyObject *connect_classes(PyObject *Py_UNUSED(self), PyObject *arguments) {
  if (!PyArg_ParseTuple(arguments, "OO", &pack, &unpack)) return NULL;
  Py_INCREF(pack);
  Py_INCREF(unpack);
  return Py_NewRef(Py_None);
}

PyObject *text_from_c(const char *text) {
  return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "surrogateescape");
}

void tuple_put(PyObject **tuple, Py_ssize_t index, PyObject *item) {
  if (!item || PyTuple_SetItem(*tuple, index, item)) Py_CLEAR(*tuple);
}

PyObject *tuple_of_extents(const int64_t *extents, int32_t count) {
  PyObject *tuple = PyTuple_New(count);
  for (int32_t i = 0; tuple && i < count; i++)
    tuple_put(&tuple, i, PyLong_FromLongLong(extents[i]));
  return tuple;
}

static void release_handle(PyObject *handle) {
  tenon_release(PyCapsule_GetPointer(handle, PyCapsule_GetName(handle)));
}

PyObject *handle_wrap(TenonType type, void *object) {
  PyObject *handle = PyCapsule_New(object, tenon_type_name(type), release_handle);
  if (!handle) tenon_release(object);
  return handle;
}

void *handle_object(PyObject *handle, TenonType type) {
  return PyCapsule_GetPointer(handle, tenon_type_name(type));
}

static PyObject *handle_address(PyObject *Py_UNUSED(self), PyObject *handle) {
  void *object = PyCapsule_GetPointer(handle, PyCapsule_GetName(handle));
  return object ? PyLong_FromVoidPtr(object) : NULL;
}

int parse_dtype(PyObject *tuple, void *dtype) {
  DLDataType *parsed = dtype;
  return PyArg_ParseTuple(tuple, "bbH", &parsed->code, &parsed->bits, &parsed->lanes);
}

int parse_device(PyObject *tuple, void *device) {
  int type, index;
  if (!PyArg_ParseTuple(tuple, "ii", &type, &index)) return 0;
  *(DLDevice *)device = (DLDevice){(DLDeviceType)type, index};
  return 1;
}

static bool convert(PyObject *object, TenonValue *value, int depth);

static bool keep(TenonValue borrowed, TenonValue *value) {
  return !tenon_value_copy(&borrowed, value) || error_raise();
}

static bool convert_int(PyObject *number, TenonValue *value) {
  int overflow;
  int64_t integer = PyLong_AsLongLongAndOverflow(number, &overflow);
  if (overflow)
    return error_format("InvalidError", "an int is too %s: it must be from -2**63 to 2**63 - 1",
                        overflow > 0 ? "large" : "small");
  return keep((TenonValue){.code = TENON_TYPE_INT, .as.integer = integer}, value);
}

static bool convert_text(PyObject *text, TenonValue *value) {
  PyObject *encoded = PyUnicode_AsEncodedString(text, "utf-8", "surrogateescape");
  char *string;
  bool converted = encoded && !PyBytes_AsStringAndSize(encoded, &string, NULL);
  if (converted)
    converted = keep((TenonValue){.code = TENON_TYPE_STRING, .as.string = string}, value);
  else
    error_format("InvalidError", "a string cannot hold a NUL or a lone surrogate; pass bytes");
  Py_XDECREF(encoded);
  return converted;
}

static bool convert_bytes(PyObject *object, TenonValue *value) {
  TenonBytes bytes = {PyBytes_AsString(object), (size_t)PyBytes_Size(object)};
  return keep((TenonValue){.code = TENON_TYPE_BYTES, .as.bytes = &bytes}, value);
}

void values_free(TenonValue *values, Py_ssize_t count) {
  for (Py_ssize_t i = 0; i < count; i++) tenon_value_release(&values[i]);
  PyMem_Free(values);
}

static TenonValue *convert_items(PyObject *tuple, int depth) {
  Py_ssize_t count = PyTuple_Size(tuple);
  TenonValue *values = PyMem_Calloc((size_t)count, sizeof *values);
  if (!values) return (TenonValue *)PyErr_NoMemory();
  for (Py_ssize_t i = 0; i < count; i++) {
    if (convert(PyTuple_GetItem(tuple, i), &values[i], depth)) continue;
    values_free(values, i);
    return NULL;
  }
  return values;
}

static bool convert_sequence(PyObject *sequence, TenonValue *value, int depth) {
  if (depth == MAX_DEPTH)
    return error_format("InvalidError", "lists may be nested at most %d deep", MAX_DEPTH);
  PyObject *tuple = PySequence_Tuple(sequence); // a list could change meanwhile
  if (!tuple) return false;
  Py_ssize_t count = PyTuple_Size(tuple);
  TenonValue *items = convert_items(tuple, depth + 1);
  Py_DECREF(tuple);
  if (!items) return false;
  TenonArray *array;
  bool made = !tenon_array_create(items, count, &array) || error_raise();
  if (made) *value = (TenonValue){.code = TENON_TYPE_ARRAY, .as.array = array};
  values_free(items, count);
  return made;
}

static bool convert_payload(int code, PyObject *payload, TenonValue *value) {
  TenonValue borrowed = {.code = code};
  switch (code) {
  case TENON_TYPE_POINTER: borrowed.as.pointer = PyLong_AsVoidPtr(payload); break;
  case TENON_TYPE_DTYPE: parse_dtype(payload, &borrowed.as.dtype); break;
  case TENON_TYPE_DEVICE: parse_device(payload, &borrowed.as.device); break;
  case TENON_TYPE_TENSOR:
  case TENON_TYPE_FUNCTION:
  case TENON_TYPE_MODULE: borrowed.as.pointer = handle_object(payload, (TenonType)code); break;
  default: return convert(payload, value, 0); // one of Python's own
  }
  return !PyErr_Occurred() && keep(borrowed, value);
}

static bool convert(PyObject *object, TenonValue *value, int depth) {
  *value = (TenonValue){0};
  if (object == Py_None) return true;
  if (PyBool_Check(object))
    return keep((TenonValue){.code = TENON_TYPE_BOOL, .as.integer = object == Py_True}, value);
  if (PyLong_Check(object)) return convert_int(object, value);
  if (PyFloat_Check(object))
    return keep((TenonValue){.code = TENON_TYPE_FLOAT, .as.real = PyFloat_AsDouble(object)}, value);
  if (PyUnicode_CheckExact(object)) return convert_text(object, value); // a DataType is a str too
  if (PyBytes_Check(object)) return convert_bytes(object, value);
  if (PyTuple_Check(object) || PyList_Check(object)) return convert_sequence(object, value, depth);

  PyObject *packed = PyObject_CallFunctionObjArgs(pack, object, NULL), *payload;
  int code;
  bool converted = packed && PyArg_ParseTuple(packed, "iO", &code, &payload) &&
                   convert_payload(code, payload, value);
  Py_XDECREF(packed);
  return converted;
}

bool value_from_python(PyObject *object, TenonValue *value) { return convert(object, value, 0); }

TenonValue *values_from_python(PyObject *tuple) { return convert_items(tuple, 0); }

// Takes the reference to `payload`, which may be NULL.
static PyObject *unpack_payload(int code, PyObject *payload) {
  return payload ? PyObject_CallFunction(unpack, "iN", code, payload) : NULL;
}

static PyObject *array_to_python(const TenonArray *array) {
  if (Py_EnterRecursiveCall(" in an array of arrays")) return NULL;
  int64_t count = tenon_array_count(array);
  PyObject *tuple = PyTuple_New(count);
  for (int64_t i = 0; tuple && i < count; i++)
    tuple_put(&tuple, i, value_to_python(&tenon_array_items(array)[i]));
  Py_LeaveRecursiveCall();
  return tuple;
}

static PyObject *pointed_to_python(const TenonValue *value) {
  TenonValue copy;
  switch (value->code) {
  case TENON_TYPE_STRING:
  case TENON_TYPE_OWNED_STRING: return text_from_c(tenon_value_string(value));
  case TENON_TYPE_BYTES:
  case TENON_TYPE_OWNED_BYTES: {
    const TenonBytes *bytes = tenon_value_bytes(value);
    return PyBytes_FromStringAndSize(bytes->data, (Py_ssize_t)bytes->size);
  }
  case TENON_TYPE_DLTENSOR:
    return loan_take(value->as.dltensor, false, true, &copy) ? value_hand_to_python(&copy) : NULL;
  case TENON_TYPE_ARRAY: return array_to_python(value->as.array);
  case TENON_TYPE_TENSOR:
  case TENON_TYPE_FUNCTION:
  case TENON_TYPE_MODULE:
    tenon_retain(value->as.pointer);
    return unpack_payload(value->code, handle_wrap((TenonType)value->code, value->as.pointer));
  default: return error_format("ArgumentError", "no value has the type code %d", value->code);
  }
}

PyObject *value_to_python(const TenonValue *value) {
  int code = value->code;
  DLDataType dtype = value->as.dtype;
  DLDevice device = value->as.device;
  switch (code) {
  case TENON_TYPE_NONE: return Py_NewRef(Py_None);
  case TENON_TYPE_INT: return PyLong_FromLongLong(value->as.integer);
  case TENON_TYPE_BOOL: return PyBool_FromLong(value->as.integer != 0);
  case TENON_TYPE_FLOAT: return PyFloat_FromDouble(value->as.real);
  case TENON_TYPE_POINTER: return unpack_payload(code, PyLong_FromVoidPtr(value->as.pointer));
  case TENON_TYPE_DTYPE:
    return unpack_payload(code, Py_BuildValue("iii", dtype.code, dtype.bits, dtype.lanes));
  case TENON_TYPE_DEVICE:
    return unpack_payload(code, Py_BuildValue("ii", device.device_type, device.device_id));
  default:
    if (value->as.pointer) return pointed_to_python(value);
    return error_format("ArgumentError", "a value of type %s is NULL", tenon_type_name(code));
  }
}

PyObject *value_hand_to_python(TenonValue *value) {
  PyObject *object = value_to_python(value);
  tenon_value_release(value);
  return object;
}

PyMethodDef value_methods[] = {
    {"connect_classes", connect_classes, METH_VARARGS, NULL},
    {"handle_address", handle_address, METH_O, NULL},
    {0},
};
