// Words for the work that stays on the host.
#include "driver/host_work.h"

const char *host_work_kind(const Kernel *kernel) {
  if (kernel->on_host) return "on the host";
  if (!kernel_is_transfer(kernel) || kernel_side(kernel, 0) == kernel_side(kernel, 1)) return "";
  return kernel_side(kernel, 1) == SIDE_DEVICE ? "to the device" : "to the host";
}

static const char *call_words(Context *c, const char *kernel, const char *nodes) {
  return *nodes ? format(c, "%s (%s)", kernel, nodes) : kernel;
}

void host_work_row(Context *c, Table *table, const char *kind, const char *kernel,
                   const char *nodes, const char *reason, const char *bytes) {
  if (*reason)
    TABLE_ROW(c, *table, kind, call_words(c, kernel, nodes), format(c, "because %s", reason));
  else if (*kind)
    TABLE_ROW(c, *table, kind, nodes, bytes);
}

static bool is_real_work(Context *c, const Kernel *kernel) {
  FOR_EACH (parameter, kernel->parameters) {
    int64_t count = type_count(c, type_of_buffer(c, parameter.buffer));
    if (count < 0 || count > MAX_KNOWN_ELEMENTS) return true;
  }
  return kernel->external;
}

const char *host_work_note(Context *c, const Program *program) {
  StmtList calls = {0};
  FOR_EACH (kernel, program->kernels)
    FOR_EACH (s, program_calls(c, kernel))
      if (s->call.kernel->on_host && is_real_work(c, s->call.kernel)) PUSH(c, calls, s);
  if (!calls.count) return NULL;
  const Kernel *first = calls.items[0]->call.kernel;
  const char *nodes = join(c, calls.items[0]->call.site.origins, ", ");
  const char *note = format(c, "%s runs on the host, because %s", call_words(c, first->name, nodes),
                            first->on_host);
  if (calls.count == 1) return note;
  return format(c, "%s; `tenon inspect` lists all %d calls that do", note, calls.count);
}
