// Tensors of strings, whose elements point to UTF-8 that ends with a NUL.
#include "native.h"

#include <string.h>

bool dtype_is_string(DLDataType dtype) { return dtype.code == kDLOpaqueHandle && dtype.bits == 64; }

// The object owns the text.
static const char *text_of(PyObject *item, Py_ssize_t position, Py_ssize_t *size) {
  char *bytes = NULL;
  const char *text = NULL;
  if (PyUnicode_Check(item))
    text = PyUnicode_AsUTF8AndSize(item, size);
  else if (PyBytes_Check(item) && !PyBytes_AsStringAndSize(item, &bytes, size))
    text = bytes;
  else
    error_format("ArgumentError", "the model takes strings, but element %zd is %R", position, item);
  if (!text && PyErr_ExceptionMatches(PyExc_UnicodeError)) {
    PyErr_Clear();
    error_format("InvalidError", "string %zd holds a lone surrogate, so it has no UTF-8", position);
  }
  if (!text || strlen(text) == (size_t)*size) return text;
  error_format("UnsupportedError", "string %zd holds a NUL; remove that character", position);
  return NULL;
}

// From a list, one block of bytes: the pointers, and then the text that they point to.
static PyObject *strings_pack(PyObject *Py_UNUSED(self), PyObject *items) {
  Py_ssize_t count = PyList_Size(items), total = count * (Py_ssize_t)sizeof(char *), size = 0;
  for (Py_ssize_t i = 0; i < count; i++, total += size + 1)
    if (!text_of(PyList_GetItem(items, i), i, &size)) return NULL;
  PyObject *block = count < 0 ? NULL : PyByteArray_FromStringAndSize(NULL, total);
  if (!block) return NULL;
  char **pointers = (char **)PyByteArray_AsString(block), *end = (char *)(pointers + count);
  for (Py_ssize_t i = 0; i < count; i++, end += size + 1) {
    const char *text = text_of(PyList_GetItem(items, i), i, &size);
    pointers[i] = memcpy(end, text, (size_t)size + 1);
  }
  return block;
}

PyObject *strings_to_list(const DLTensor *tensor) {
  Py_ssize_t count = (Py_ssize_t)(tenon_tensor_bytes(tensor) / sizeof(char *));
  PyObject *items = PyList_New(count);
  for (Py_ssize_t i = 0; items && i < count; i++) {
    PyObject *item = text_from_c(((const char *const *)tensor->data)[i]);
    if (!item || PyList_SetItem(items, i, item)) Py_CLEAR(items);
  }
  return items;
}

PyMethodDef string_methods[] = {
    {"strings_pack", strings_pack, METH_O, NULL},
    {0},
};
