// Makes tensors: new ones, ones that share a NumPy array's memory, and ones from DLPack's capsules.
// Exports them as such capsules too.
#include "native.h"

#include <stdlib.h>

#include "runtime/dlpack_versioned.h"

typedef struct DLManagedTensorVersioned Versioned;

// The protocol's names. Whoever takes a capsule's tensor over renames the capsule.
static const char PLAIN[] = "dltensor", PLAIN_USED[] = "used_dltensor";
static const char VERSIONED[] = "dltensor_versioned", VERSIONED_USED[] = "used_dltensor_versioned";

static int parse_tensor(PyObject *handle, void *tensor) {
  return (*(TenonTensor **)tensor = handle_object(handle, TENON_TYPE_TENSOR)) != NULL;
}

static PyObject *tensor_create(PyObject *Py_UNUSED(self), PyObject *arguments) {
  Py_buffer shape;
  DLDataType dtype;
  DLDevice device;
  if (!PyArg_ParseTuple(arguments, "y*O&O&", &shape, parse_dtype, &dtype, parse_device, &device))
    return NULL;
  TenonTensor *tensor;
  int32_t rank = (int32_t)((size_t)shape.len / sizeof(int64_t));
  TenonStatus status = tenon_tensor_create(shape.buf, rank, dtype, device, &tensor);
  PyBuffer_Release(&shape);
  return status ? error_raise() : handle_wrap(TENON_TYPE_TENSOR, tensor);
}

typedef struct {
  Versioned managed;
  Py_buffer buffer;
  int64_t strides[PyBUF_MAX_NDIM];
} Shared;

// C may call this on any thread, and after the interpreter has gone.
static void stop_sharing(Versioned *managed) {
  Shared *shared = (Shared *)managed;
  if (Py_IsInitialized()) {
    PyGILState_STATE state = PyGILState_Ensure();
    PyBuffer_Release(&shared->buffer);
    PyGILState_Release(state);
  }
  free(shared);
}

static PyObject *tensor_share(PyObject *Py_UNUSED(self), PyObject *arguments) {
  PyObject *array;
  DLDataType dtype;
  if (!PyArg_ParseTuple(arguments, "OO&", &array, parse_dtype, &dtype)) return NULL;
  Shared *shared = calloc(1, sizeof *shared);
  if (!shared) return PyErr_NoMemory();
  Py_buffer *buffer = &shared->buffer;
  if (PyObject_GetBuffer(array, buffer, PyBUF_STRIDES)) {
    free(shared);
    return NULL;
  }
  for (int axis = 0; axis < buffer->ndim; axis++)
    shared->strides[axis] = buffer->strides[axis] / buffer->itemsize;
  shared->managed = (Versioned){.version.major = 1,
                                .deleter = stop_sharing,
                                .flags = buffer->readonly ? DLPACK_FLAG_BITMASK_READ_ONLY : 0,
                                .dl_tensor = {.data = buffer->buf,
                                              .device = {kDLCPU, 0},
                                              .ndim = buffer->ndim,
                                              .dtype = dtype,
                                              .shape = (int64_t *)buffer->shape,
                                              .strides = shared->strides}};
  if (dtype.bits < 8) shared->managed.flags |= DLPACK_FLAG_BITMASK_IS_SUBBYTE_TYPE_PADDED;
  TenonTensor *tensor;
  if (!tenon_tensor_from_dlpack_versioned(&shared->managed, &tensor))
    return handle_wrap(TENON_TYPE_TENSOR, tensor);
  stop_sharing(&shared->managed);
  return error_raise();
}

static PyObject *tensor_import(PyObject *Py_UNUSED(self), PyObject *capsule) {
  bool versioned = PyCapsule_IsValid(capsule, VERSIONED);
  if (!versioned && !PyCapsule_IsValid(capsule, PLAIN))
    return error_format("ArgumentError", "__dlpack__ gave %R, not an unused DLPack capsule",
                        capsule);
  void *managed = PyCapsule_GetPointer(capsule, versioned ? VERSIONED : PLAIN);
  TenonTensor *tensor;
  if (versioned ? tenon_tensor_from_dlpack_versioned(managed, &tensor)
                : tenon_tensor_from_dlpack(managed, &tensor))
    return error_raise();
  PyCapsule_SetName(capsule, versioned ? VERSIONED_USED : PLAIN_USED);
  return handle_wrap(TENON_TYPE_TENSOR, tensor);
}

static void delete_export(void *managed, bool versioned) {
  if (versioned)
    ((Versioned *)managed)->deleter(managed);
  else
    ((DLManagedTensor *)managed)->deleter(managed);
}

static void drop_capsule(PyObject *capsule) {
  bool versioned = PyCapsule_IsValid(capsule, VERSIONED);
  if (versioned || PyCapsule_IsValid(capsule, PLAIN))
    delete_export(PyCapsule_GetPointer(capsule, versioned ? VERSIONED : PLAIN), versioned);
}

static PyObject *tensor_export(PyObject *Py_UNUSED(self), PyObject *arguments) {
  TenonTensor *tensor;
  int versioned;
  if (!PyArg_ParseTuple(arguments, "O&p", parse_tensor, &tensor, &versioned)) return NULL;
  Versioned *with_version = NULL;
  DLManagedTensor *plain = NULL;
  if (versioned ? tenon_tensor_to_dlpack_versioned(tensor, &with_version)
                : tenon_tensor_to_dlpack(tensor, &plain))
    return error_raise();
  void *managed = versioned ? (void *)with_version : plain;
  PyObject *capsule = PyCapsule_New(managed, versioned ? VERSIONED : PLAIN, drop_capsule);
  if (!capsule) delete_export(managed, versioned);
  return capsule;
}

static PyObject *tensor_describe(PyObject *Py_UNUSED(self), PyObject *handle) {
  TenonTensor *tensor;
  if (!parse_tensor(handle, &tensor)) return NULL;
  const DLTensor *view = tenon_tensor_view(tensor);
  unsigned long long address = (uintptr_t)view->data + view->byte_offset;
  return Py_BuildValue(
      "KNN(iii)(ii)N", address, tuple_of_extents(view->shape, view->ndim),
      view->strides ? tuple_of_extents(view->strides, view->ndim) : Py_NewRef(Py_None),
      view->dtype.code, view->dtype.bits, view->dtype.lanes, view->device.device_type,
      view->device.device_id, PyBool_FromLong(tenon_tensor_is_read_only(tensor)));
}

static PyObject *tensor_copy(PyObject *Py_UNUSED(self), PyObject *arguments) {
  TenonTensor *from, *to;
  if (!PyArg_ParseTuple(arguments, "O&O&", parse_tensor, &from, parse_tensor, &to)) return NULL;
  Excursion excursion;
  excursion_begin(&excursion);
  TenonStatus status = tenon_tensor_copy(tenon_tensor_view(from), tenon_tensor_view(to), NULL);
  return excursion_end(&excursion, status) ? Py_NewRef(Py_None) : NULL;
}

PyMethodDef tensor_methods[] = {
    {"tensor_create", tensor_create, METH_VARARGS, NULL},
    {"tensor_share", tensor_share, METH_VARARGS, NULL},
    {"tensor_import", tensor_import, METH_O, NULL},
    {"tensor_export", tensor_export, METH_VARARGS, NULL},
    {"tensor_describe", tensor_describe, METH_O, NULL},
    {"tensor_copy", tensor_copy, METH_VARARGS, NULL},
    {0},
};
