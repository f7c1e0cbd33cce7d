// Puts the extension together.
#include "native.h"

// Callbacks take the main interpreter's GIL, so the module has one state for the whole process.
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "tenon._native", .m_size = -1};

PyMODINIT_FUNC PyInit__native(void) {
  PyMethodDef *tables[] = {device_methods, function_methods, model_methods, module_methods,
                           string_methods, tensor_methods,   value_methods};
  PyObject *module = PyModule_Create(&definition);
  if (!module) return NULL;
  bool failed = PyModule_AddStringConstant(module, "VERSION", TENON_VERSION);
  for (size_t i = 0; i < sizeof tables / sizeof *tables && !failed; i++)
    failed = PyModule_AddFunctions(module, tables[i]);
  if (failed) Py_CLEAR(module);
  return module;
}
