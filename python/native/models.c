// Runs a model on NumPy arrays, which it reads through the buffer protocol, and on tensors.
//
// A value that is dense, aligned and of the port's type goes straight in. Anything else goes to the
// port's adapter in _runtime/ports.py, which returns such an array or raises. A tensor on a
// device is never converted, so the runtime itself judges it.
#include "native.h"

#include <assert.h>
#include <string.h>

static_assert(sizeof(Py_ssize_t) == sizeof(int64_t), "a buffer's shape serves as a DLTensor's");

static const char CAPSULE[] = "tenon.model";

static struct { PyObject *ndarray, *dtype, *share, *adapt, *allocate; } known;

static bool learn_names(void) {
  PyObject *numpy = PyImport_ImportModule("numpy");
  if (!numpy) return false;
  bool learnt = (known.dtype = PyUnicode_InternFromString("dtype")) &&
                (known.share = PyUnicode_InternFromString("share")) &&
                (known.adapt = PyUnicode_InternFromString("adapt")) &&
                (known.allocate = PyUnicode_InternFromString("allocate")) &&
                (known.ndarray = PyObject_GetAttrString(numpy, "ndarray"));
  Py_DECREF(numpy);
  return learnt;
}

static void close_model(PyObject *capsule) {
  tenon_model_close(PyCapsule_GetPointer(capsule, CAPSULE));
}

static PyObject *model_open(PyObject *Py_UNUSED(self), PyObject *arguments) {
  PyObject *handle;
  const char *entry;
  if (!PyArg_ParseTuple(arguments, "Os", &handle, &entry)) return NULL;
  TenonModule *module = handle_object(handle, TENON_TYPE_MODULE);
  if (!module || (!known.ndarray && !learn_names())) return NULL;
  TenonModel *model;
  if (tenon_module_model(module, entry, &model)) return error_raise();
  PyObject *capsule = PyCapsule_New(model, CAPSULE, close_model);
  if (!capsule) tenon_model_close(model);
  return capsule;
}

// (sequence, optional, dtype, shape or None); or None for a tensor.
static PyObject *describe_contents(const TenonTensorInfo *port) {
  const TenonContentsInfo *held = &port->contents;
  if (!tenon_port_is_object(port)) return Py_NewRef(Py_None);
  return Py_BuildValue("iisN", held->is_sequence, held->is_optional, tenon_dtype_name(held->dtype),
                       held->rank < 0 ? Py_NewRef(Py_None)
                                      : tuple_of_extents(held->shape, held->rank));
}

static PyObject *describe_port(const TenonTensorInfo *port) {
  PyObject *shape = PyTuple_New(port->rank);
  for (int32_t axis = 0; shape && axis < port->rank; axis++) {
    const char *name = port->dimension_names[axis];
    tuple_put(&shape, axis, name ? text_from_c(name) : PyLong_FromLongLong(port->shape[axis]));
  }
  return Py_BuildValue("NsNN", text_from_c(port->name), tenon_dtype_name(port->dtype), shape,
                       describe_contents(port));
}

static PyObject *describe_ports(const TenonTensorInfo *ports, int32_t count) {
  PyObject *described = PyTuple_New(count);
  for (int32_t i = 0; described && i < count; i++)
    tuple_put(&described, i, describe_port(&ports[i]));
  return described;
}

static PyObject *model_seed(PyObject *Py_UNUSED(self), PyObject *arguments) {
  PyObject *capsule;
  unsigned long long seed;
  if (!PyArg_ParseTuple(arguments, "OK", &capsule, &seed)) return NULL;
  TenonModel *model = PyCapsule_GetPointer(capsule, CAPSULE);
  if (!model) return NULL;
  tenon_model_seed(model, seed);
  Py_RETURN_NONE;
}

static PyObject *model_signature(PyObject *Py_UNUSED(self), PyObject *capsule) {
  const TenonModel *model = PyCapsule_GetPointer(capsule, CAPSULE);
  if (!model) return NULL;
  const TenonSignature *s = tenon_model_signature(model);
  PyObject *symbols = PyTuple_New(s->symbol_count);
  for (int32_t i = 0; symbols && i < s->symbol_count; i++) {
    long long min = s->symbols[i].min, max = s->symbols[i].max;
    tuple_put(&symbols, i, Py_BuildValue("NLL", text_from_c(s->symbols[i].name), min, max));
  }
  if (!symbols) return NULL;
  return Py_BuildValue(
      "{ss ss ss ss sL sO si sN sN sN s(ii)}", "name", s->name, "entry", s->entry, "target",
      s->target, "cpu_features", s->cpu_features, "weight_bytes", (long long)s->weight_bytes,
      "weights_are_separate", s->weights_are_separate ? Py_True : Py_False, "threads",
      tenon_model_threads(model), "inputs", describe_ports(s->inputs, s->input_count), "outputs",
      describe_ports(s->outputs, s->output_count), "symbols", symbols, "device",
      s->device.device_type, s->device.device_id);
}

// One call. Each array has the inputs and then the outputs.
typedef struct {
  TenonModel *model;
  const TenonSignature *signature;
  int32_t inputs, outputs;
  PyObject *adapters;
  Py_buffer *buffers; // `obj` is NULL in those not yet taken
  DLTensor *tensors;
  void *stream;
} Run;

static const TenonTensorInfo *port_at(const Run *run, int32_t i) {
  return i < run->inputs ? &run->signature->inputs[i] : &run->signature->outputs[i - run->inputs];
}

static bool has_own_dtype(PyObject *array, PyObject *adapter) {
  PyObject *given = PyObject_GetAttr(array, known.dtype);
  PyObject *wanted = given ? PyObject_GetAttr(adapter, known.dtype) : NULL;
  Py_XDECREF(given);
  Py_XDECREF(wanted);
  return wanted && given == wanted;
}

// No format is asked for: bfloat16 has none, and the others cost time.
static bool take_buffer(const Run *run, int32_t i, PyObject *array) {
  Py_buffer *buffer = &run->buffers[i];
  int flags = PyBUF_C_CONTIGUOUS | (i < run->inputs ? 0 : PyBUF_WRITABLE);
  if (PyObject_GetBuffer(array, buffer, flags)) return false;
  run->tensors[i] = (DLTensor){.data = buffer->buf,
                               .device = {kDLCPU, 0},
                               .ndim = buffer->ndim,
                               .dtype = port_at(run, i)->dtype,
                               .shape = (int64_t *)buffer->shape};
  return true;
}

static bool is_dense(const DLTensor *tensor) {
  uint64_t expected = 1;
  for (int axis = tensor->ndim; tensor->strides && axis--; expected *= tensor->shape[axis])
    if (tensor->shape[axis] != 1 && (uint64_t)tensor->strides[axis] != expected) return false;
  return true;
}

static bool is_on_device(const DLTensor *tensor) {
  return tensor->device.device_type != kDLCPU && tensor->device.device_type != kDLCUDAHost;
}

static bool needs_no_adapter(const Run *run, int32_t i, const DLTensor *view) {
  if (is_on_device(view)) return run->signature->device.device_type != kDLCPU;
  return view->data && is_dense(view) &&
         !memcmp(&view->dtype, &port_at(run, i)->dtype, sizeof view->dtype);
}

// The buffer holds the handle, and says where the data lies.
static bool take_tensor(const Run *run, int32_t i, PyObject *handle) {
  const TenonTensor *tensor = handle_object(handle, TENON_TYPE_TENSOR);
  const DLTensor *view = tensor ? tenon_tensor_view(tensor) : NULL;
  if (!view || !needs_no_adapter(run, i, view) ||
      (i >= run->inputs && tenon_tensor_is_read_only(tensor)))
    return false;
  run->tensors[i] = *view;
  char *data = is_on_device(view) ? NULL : (char *)view->data + view->byte_offset;
  return !PyBuffer_FillInfo(&run->buffers[i], handle, data, (Py_ssize_t)tenon_tensor_bytes(view), 0,
                            PyBUF_SIMPLE);
}

static bool keep_if_aligned(const Run *run, int32_t i) {
  Py_buffer *buffer = &run->buffers[i];
  if ((uintptr_t)buffer->buf % ((port_at(run, i)->dtype.bits + 7U) / 8) == 0) return true;
  PyBuffer_Release(buffer);
  return false;
}

static bool take(const Run *run, int32_t i, PyObject *value) {
  PyObject *adapter = PyTuple_GetItem(run->adapters, i);
  bool taken;
  if ((PyObject *)Py_TYPE(value) == known.ndarray) {
    taken = has_own_dtype(value, adapter) && take_buffer(run, i, value);
  } else {
    PyObject *handle = PyObject_CallMethodObjArgs(adapter, known.share, value, NULL);
    if (!handle) return false;
    taken = handle != Py_None && take_tensor(run, i, handle);
    Py_DECREF(handle);
  }
  if (taken && keep_if_aligned(run, i)) return true;

  PyErr_Clear();
  PyObject *array = PyObject_CallMethodObjArgs(adapter, known.adapt, value, NULL);
  taken = array && take_buffer(run, i, array);
  Py_XDECREF(array);
  return taken;
}

static PyObject *allocate_on_device(const Run *run, int32_t i) {
  const DLTensor *like = &run->tensors[i];
  TenonValue made = {.code = TENON_TYPE_TENSOR};
  if (tenon_tensor_create(like->shape, like->ndim, like->dtype, like->device, &made.as.tensor))
    return error_raise();
  PyObject *tensor = value_hand_to_python(&made);
  if (tensor && !take(run, i, tensor)) Py_CLEAR(tensor);
  return tensor;
}

// Returns a new array of tensor `i`'s shape, on its device, and takes its buffer.
static PyObject *allocate(const Run *run, int32_t i) {
  if (is_on_device(&run->tensors[i])) return allocate_on_device(run, i);
  PyObject *shape = tuple_of_extents(run->tensors[i].shape, run->tensors[i].ndim);
  if (!shape) return NULL;
  PyObject *adapter = PyTuple_GetItem(run->adapters, i);
  PyObject *array = PyObject_CallMethodObjArgs(adapter, known.allocate, shape, NULL);
  Py_DECREF(shape);
  if (array && !take_buffer(run, i, array)) Py_CLEAR(array);
  return array;
}

static bool is_sized_by_data(const DLTensor *described) {
  for (int axis = 0; axis < described->ndim; axis++)
    if (described->shape[axis] < 0) return true;
  return dtype_is_string(described->dtype);
}

// Returns the array that output `i` is written to, or None if the model allocates it.
static PyObject *prepare_output(const Run *run, int32_t i, PyObject *given) {
  bool is_object = tenon_port_is_object(port_at(run, i));
  bool unknown = is_object || is_sized_by_data(&run->tensors[i]);
  if (is_object)
    run->tensors[i].data = &run->buffers[i].internal; // unused, so it can be the pointer
  if (given == Py_None) return unknown ? Py_NewRef(Py_None) : allocate(run, i);
  if (unknown)
    return error_format("InvalidError", "the size of '%s' depends on data, so `out` cannot hold it",
                        port_at(run, i)->name);
  return take(run, i, given) ? Py_NewRef(given) : NULL;
}

static PyObject *array_of_strings(const Run *run, int32_t i) {
  const DLTensor *tensor = &run->tensors[i];
  return PyObject_CallMethod(PyTuple_GetItem(run->adapters, i), "hold", "NN",
                             strings_to_list(tensor),
                             tuple_of_extents(tensor->shape, tensor->ndim));
}

// Moves what the model allocated into arrays, which may then outlive it.
static PyObject *collect_outputs(const Run *run, PyObject *results) {
  for (int32_t i = run->inputs; i < run->inputs + run->outputs; i++) {
    const Py_buffer *buffer = &run->buffers[i];
    if (buffer->obj) continue;
    if (tenon_port_is_object(port_at(run, i))) {
      PyObject *adapter = PyTuple_GetItem(run->adapters, i);
      PyObject *held =
          results ? object_to_python(port_at(run, i), adapter, buffer->internal) : NULL;
      if (!held || PyList_SetItem(results, i - run->inputs, held)) Py_CLEAR(results);
      tenon_model_free(run->model, buffer->internal);
      continue;
    }
    void *data = run->tensors[i].data;
    PyObject *array = !results                                 ? NULL
                      : dtype_is_string(run->tensors[i].dtype) ? array_of_strings(run, i)
                                                               : allocate(run, i);
    if (array && buffer->len) memcpy(buffer->buf, data, (size_t)buffer->len);
    if (!array || PyList_SetItem(results, i - run->inputs, array)) Py_CLEAR(results);
    tenon_model_free(run->model, data);
  }
  return results;
}

static PyObject *execute(const Run *run, PyObject *values, PyObject *out, TenonCallProfile *calls) {
  DLTensor *inputs = run->tensors, *outputs = inputs + run->inputs;
  for (int32_t i = 0; i < run->inputs; i++)
    if (!take(run, i, PyTuple_GetItem(values, i))) return NULL;
  if (tenon_model_describe_outputs(run->model, inputs, run->inputs, outputs, run->outputs))
    return error_raise();

  PyObject *results = PyList_New(run->outputs);
  for (int32_t i = 0; results && i < run->outputs; i++) {
    PyObject *given = out == Py_None ? Py_None : PyTuple_GetItem(out, i);
    PyObject *array = prepare_output(run, run->inputs + i, given);
    if (!array || PyList_SetItem(results, i, array)) Py_CLEAR(results);
  }
  if (!results) return NULL;

  TenonResources lent = {.stream = run->stream};
  Excursion excursion;
  excursion_begin(&excursion);
  TenonStatus status =
      calls ? tenon_model_profile(run->model, inputs, run->inputs, outputs, run->outputs, calls)
            : tenon_model_run_with(run->model, &lent, inputs, run->inputs, outputs, run->outputs);
  if (excursion_end(&excursion, status)) return collect_outputs(run, results);
  Py_DECREF(results);
  return NULL;
}

static bool is_tuple_of(PyObject *tuple, int32_t count) {
  return PyTuple_Check(tuple) && PyTuple_Size(tuple) == count;
}

static PyObject *run_model(TenonModel *model, PyObject *adapters, PyObject *values, PyObject *out,
                           void *stream, TenonCallProfile *calls) {
  const TenonSignature *signature = tenon_model_signature(model);
  int32_t inputs = signature->input_count, outputs = signature->output_count;
  int32_t count = inputs + outputs;
  if (!is_tuple_of(adapters, count) || !is_tuple_of(values, inputs) ||
      (out != Py_None && !is_tuple_of(out, outputs)))
    return error_format("InternalError", "a call does not have one value for each port");

  // On the heap, since a thread's stack is small and a model may have thousands of ports.
  size_t extents = 0;
  for (int32_t i = 0; i < outputs; i++) extents += (size_t)signature->outputs[i].rank;
  size_t port_bytes = sizeof(Py_buffer) + sizeof(DLTensor);
  Py_buffer *buffers = PyMem_Calloc(1, (size_t)count * port_bytes + extents * sizeof(int64_t));
  if (!buffers) return PyErr_NoMemory();
  Run run = {model, signature, inputs, outputs, adapters, buffers, (DLTensor *)(buffers + count),
             stream};
  int64_t *shape = (int64_t *)(run.tensors + count);
  for (int32_t i = 0; i < outputs; shape += signature->outputs[i++].rank)
    run.tensors[inputs + i].shape = shape;

  PyObject *results = execute(&run, values, out, calls);
  for (int32_t i = 0; i < count; i++) PyBuffer_Release(&buffers[i]);
  PyMem_Free(buffers);
  return results;
}

static PyObject *model_run(PyObject *Py_UNUSED(self), PyObject *arguments) {
  PyObject *capsule, *adapters, *values, *out, *number = NULL;
  void *stream = NULL;
  if (!PyArg_UnpackTuple(arguments, "model_run", 4, 5, &capsule, &adapters, &values, &out,
                         &number) ||
      (number && !parse_stream(number, &stream)))
    return NULL;
  TenonModel *model = PyCapsule_GetPointer(capsule, CAPSULE);
  return model ? run_model(model, adapters, values, out, stream, NULL) : NULL;
}

static PyObject *model_profile(PyObject *Py_UNUSED(self), PyObject *arguments) {
  PyObject *capsule, *adapters, *values;
  if (!PyArg_ParseTuple(arguments, "OOO", &capsule, &adapters, &values)) return NULL;
  TenonModel *model = PyCapsule_GetPointer(capsule, CAPSULE);
  if (!model) return NULL;
  int32_t count = tenon_model_signature(model)->call_count;
  TenonCallProfile *calls = PyMem_Calloc((size_t)count, sizeof *calls);
  if (!calls) return PyErr_NoMemory();
  PyObject *results = run_model(model, adapters, values, Py_None, NULL, calls);
  PyObject *rows = results ? PyTuple_New(count) : NULL;
  for (int32_t i = 0; rows && i < count; i++) {
    const TenonCallProfile *call = &calls[i];
    tuple_put(&rows, i,
              Py_BuildValue("sNLddddL", call->kernel, text_from_c(call->nodes),
                            (long long)call->runs, call->seconds, call->operations, call->bytes,
                            call->start, (long long)call->tasks));
  }
  Py_XDECREF(results);
  PyMem_Free(calls);
  return rows;
}

PyMethodDef model_methods[] = {
    {"model_open", model_open, METH_VARARGS, NULL},
    {"model_seed", model_seed, METH_VARARGS, NULL},
    {"model_signature", model_signature, METH_O, NULL},
    {"model_run", model_run, METH_VARARGS, NULL},
    {"model_profile", model_profile, METH_VARARGS, NULL},
    {0},
};
