// Copies the sequences and optionals that a model gives into arrays, which the port's adapter
// makes.
#include "native.h"

#include <string.h>

static PyObject *item_to_python(PyObject *adapter, const TenonItem *item) {
  PyObject *shape = tuple_of_extents(item->shape, item->rank);
  PyObject *array = shape ? PyObject_CallMethod(adapter, "allocate", "(N)", shape) : NULL;
  Py_buffer buffer;
  if (!array || PyObject_GetBuffer(array, &buffer, PyBUF_C_CONTIGUOUS | PyBUF_WRITABLE)) {
    Py_XDECREF(array);
    return NULL;
  }
  if (buffer.len) memcpy(buffer.buf, item->data, (size_t)buffer.len);
  PyBuffer_Release(&buffer);
  return array;
}

PyObject *object_to_python(const TenonTensorInfo *port, PyObject *adapter, const void *held) {
  if (!held) return Py_NewRef(Py_None);
  if (!port->contents.is_sequence) return item_to_python(adapter, held);
  const TenonSequence *sequence = held;
  PyObject *list = PyList_New(sequence->count);
  for (int64_t i = 0; list && i < sequence->count; i++) {
    PyObject *array = item_to_python(adapter, &sequence->tensors[i]);
    if (!array || PyList_SetItem(list, i, array)) Py_CLEAR(list);
  }
  return list;
}
