// The part of an artifact that its device runs: the source, and the C file that carries it.
#include <string.h>

#include "driver/nvrtc.h"
#include "driver/sources.h"

// Memory that the data sizes is no parameter of the entry, so the kernels are asked too.
static bool uses_device(const Program *program) {
  FOR_EACH (parameter, program->entry->parameters)
    if (parameter.buffer->scope == SCOPE_DEVICE) return true;
  FOR_EACH (kernel, program->kernels)
    if (kernel->on_device || kernel_is_transfer(kernel)) return true;
  return false;
}

DeviceCode *device_code_emit(Context *c, const Variant *v) {
  if (!uses_device(&v->program)) return NULL;
  DeviceCode code = {.source = emit_device(c, v->target, v->prefix, v->program.kernels)};
  code.image = (Bytes){(const unsigned char *)code.source.text, strlen(code.source.text)};
  return CLONE(c, &code);
}

void device_code_compile(const Job *job, DeviceCode *code) {
  if (job->target->device->gpu->language != LANGUAGE_CUDA) return;
  CudaProgram program = nvrtc_compile(job, code->source.text);
  code->image = program.image;
  APPEND(job->c, code->usage, program.usage);
}

static const char *text_rows(Context *c, const char *text) {
  Text rows = {0};
  text_add(c, &rows, "\"\"");
  for (size_t size; *text; text += size) {
    size = strcspn(text, "\n");
    size += text[size] == '\n';
    text_format(c, &rows, "\n        %s", emit_string(c, format(c, "%.*s", (int)size, text)));
  }
  return text_string(&rows);
}

const char *sources_program(const Sources *s, const Variant *v) {
  Context *c = s->c;
  const DeviceCode *code = v->device;
  bool is_text = code->image.data == (const unsigned char *)code->source.text;
  StringList names = {0};
  FOR_EACH (function, code->source.functions) PUSH(c, names, emit_string(c, function));
  PUSH(c, names, "NULL"); // C allows no empty array
  return format(c,
                "%s\n%s\n"
                "__attribute__((visibility(\"hidden\"))) const TenonProgram %s_program = {\n"
                "    .image_bytes = %zu,\n"
                "    .image = %s,\n"
                "    .function_count = %d,\n"
                "    .functions = (const char *const[]){\n        %s},\n"
                "};\n",
                sources_embedded(c, "context.h"), sources_embedded(c, "device.h"), v->prefix,
                code->image.size,
                is_text ? text_rows(c, code->source.text) : sources_bytes(c, code->image),
                code->source.functions.count, join(c, names, ",\n        "));
}
