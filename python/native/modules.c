// Loads modules, and looks into them.
#include "native.h"

static int parse_module(PyObject *handle, void *module) {
  return (*(TenonModule **)module = handle_object(handle, TENON_TYPE_MODULE)) != NULL;
}

static PyObject *module_load(PyObject *Py_UNUSED(self), PyObject *arguments) {
  const char *path;
  Py_ssize_t length;
  TenonLoadOptions options = {0};
  int without_device;
  if (!PyArg_ParseTuple(arguments, "yz#iO&p", &path, &options.weights, &length, &options.threads,
                        parse_device, &options.device, &without_device))
    return NULL;
  options.without_device = without_device;
  TenonValue loaded = {.code = TENON_TYPE_MODULE};
  Excursion excursion;
  excursion_begin(&excursion);
  TenonStatus status = tenon_module_load_with(path, &options, &loaded.as.module);
  return excursion_end(&excursion, status) ? value_hand_to_python(&loaded) : NULL;
}

static PyObject *list_names(PyObject *handle, int32_t (*count)(const TenonModule *),
                            const char *(*name)(const TenonModule *, int32_t)) {
  TenonModule *module;
  if (!parse_module(handle, &module)) return NULL;
  PyObject *names = PyTuple_New(count(module));
  for (int32_t i = 0; names && i < count(module); i++)
    tuple_put(&names, i, text_from_c(name(module, i)));
  return names;
}

static PyObject *module_entries(PyObject *Py_UNUSED(self), PyObject *handle) {
  return list_names(handle, tenon_module_entry_count, tenon_module_entry_name);
}

static PyObject *module_externals(PyObject *Py_UNUSED(self), PyObject *handle) {
  return list_names(handle, tenon_module_external_count, tenon_module_external_name);
}

static PyObject *module_function(PyObject *Py_UNUSED(self), PyObject *arguments) {
  TenonModule *module;
  const char *name;
  if (!PyArg_ParseTuple(arguments, "O&s", parse_module, &module, &name)) return NULL;
  TenonValue found = {.code = TENON_TYPE_FUNCTION};
  return tenon_module_function(module, name, &found.as.function) ? error_not_found()
                                                                 : value_hand_to_python(&found);
}

static PyObject *module_import(PyObject *Py_UNUSED(self), PyObject *arguments) {
  TenonModule *module, *imported;
  if (!PyArg_ParseTuple(arguments, "O&O&", parse_module, &module, parse_module, &imported))
    return NULL;
  return tenon_module_import(module, imported) ? error_raise() : Py_NewRef(Py_None);
}

static PyObject *module_source(PyObject *Py_UNUSED(self), PyObject *arguments) {
  TenonModule *module;
  const char *format;
  if (!PyArg_ParseTuple(arguments, "O&s", parse_module, &module, &format)) return NULL;
  TenonValue text;
  return tenon_module_source(module, format, &text) ? error_raise() : value_hand_to_python(&text);
}

PyMethodDef module_methods[] = {
    {"module_load", module_load, METH_VARARGS, NULL},
    {"module_entries", module_entries, METH_O, NULL},
    {"module_externals", module_externals, METH_O, NULL},
    {"module_function", module_function, METH_VARARGS, NULL},
    {"module_import", module_import, METH_VARARGS, NULL},
    {"module_source", module_source, METH_VARARGS, NULL},
    {0},
};
