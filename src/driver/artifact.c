// Compiles models to files. What can be found wrong cheaply is looked at first: the model, the
// place for the output, the C compiler. The outputs take their names only when all of them are
// whole.
#include <string.h>

#include "base/system.h"
#include "driver/host_work.h"
#include "driver/sources.h"
#include "driver/toolchain.h"
#include "driver/weights_file.h"
#include "graph/passes.h"
#include "pass/precedents.h"

// The split does not depend on this machine's CPUs, so neither does the library.
enum { MAX_KERNEL_FILES = 16 };

// Code reaches its data by 32-bit offsets, so a library cannot be much larger than this.
#define MAX_WEIGHTS_INSIDE (INT64_C(1) << 30)

// Its tensors own nothing that their elements point to.
static void check_for_tvm_ffi(Context *c, const Signature *s) {
  ArgumentList ports = LIST_COPY(c, s->inputs);
  APPEND(c, ports, s->outputs);
  FOR_EACH (port, ports)
    if (dtype_class(port.type->element) == CLASS_HANDLE)
      fail(c, ERROR_UNSUPPORTED,
           "--abi tvm-ffi passes only tensors of bools and numbers, but '%s' is %s", port.label,
           type_spell(c, port.type));
}

static Sources describe_entries(Context *c, EntryJobList entries) {
  const Options *options = entries.items[0].job.options;
  Sources sources = {c, .name = options->name, .tvm_ffi = options->tvm_ffi};
  const Target *device = entries.items[0].job.target->device;
  sources.device = device ? device->name : NULL;
  sources.record = record_start(c, entries);
  FOR_EACH (entry, entries) {
    const Graph *graph = LAST(module_flatten_tuples(c, entry.passage.progress.module)->graphs);
    PUSH(c, sources.entries, signature_of(c, graph, sources.name, entry.name));
    if (sources.tvm_ffi) check_for_tvm_ffi(c, &LAST(sources.entries));
    PUSH(c, sources.models, path_base(entry.job.model));
  }
  return sources;
}

// A variant goes to the toolchain, if there is one, as soon as it is lowered.
static void add_variant(Sources *sources, const EntryJob *entry, Weights *weights,
                        Toolchain *toolchain) {
  const Job *job = &entry->job;
  Lowered lowered = job_lower(job, entry->passage, weights);
  job_progress(job, "emitting C", 0, 0);
  const Variant *variant = sources_add_variant(sources, job->target, lowered);
  if (job->options->dumps & DUMP_C) job_say(job, sources_kernels(sources, variant, 1).items[0]);
  if (job->options->dumps & DUMP_C && variant->device) job_say(job, variant->device->source.text);
  if (!toolchain) return;
  StringList files = sources_kernels(sources, variant, MAX_KERNEL_FILES);
  FOR_RANGE (i, files.count)
    toolchain_add(toolchain,
                  (Unit){format(job->c, "kernels%d%s", i, variant->suffix), files.items[i],
                         .flags = job->target->compiler_flags, .generated = true});
  if (!variant->device) return;
  device_code_compile(job, variant->device);
  toolchain_add(toolchain, (Unit){format(job->c, "program%s", variant->suffix),
                                  sources_program(sources, variant), .generated = true});
}

static Sources prepare(EntryJobList entries, Sources sources, Toolchain *toolchain) {
  const Job *job = &entries.items[0].job;
  Weights weights = {0};
  for (const Target *target = job->target; target; target = target->fallback) {
    Precedents precedents = {0};
    FOR_EACH (entry, entries) {
      entry.job.target = target;
      entry.job.precedents = entries.count > 1 ? &precedents : NULL;
      add_variant(&sources, &entry, &weights, toolchain);
      precedents.entry++;
    }
  }
  sources.separate_weights =
      job->options->separate_weights || sources.weight_bytes > MAX_WEIGHTS_INSIDE;
  sources.record.weights_inside = sources.weight_bytes && !sources.separate_weights;
  return sources;
}

Sources job_generate(EntryJobList entries) {
  return prepare(entries, describe_entries(entries.items[0].job.c, entries), NULL);
}

static void note_host_work(const Job *job, const Sources *sources) {
  FOR_EACH (variant, sources->variants) {
    const char *note = host_work_note(job->c, &variant->program);
    if (note && sources->entries.count > 1)
      note = format(job->c, "entry '%s': %s", variant->signature->entry, note);
    if (note) job_note(job, note);
  }
}

static PendingFile *begin_output(Context *c, EntryJobList entries, const char *path) {
  FOR_EACH (entry, entries)
    if (file_same(path, entry.job.model))
      fail(c, ERROR_INVALID, "'%s' is the model itself; name another output", path);
  return file_begin(c, path);
}

static void check_library_name(Context *c, const char *output) {
  const char *extension = path_extension(output);
  if (string_equal(extension, ".h") || string_equal(extension, ".weights"))
    fail(c, ERROR_INVALID, "'%s' is the name of a file that goes beside the library; use '%s'",
         output, path_with_extension(c, output, ".so"));
}

static void write_library(EntryJobList entries, Sources sources, const char *output) {
  const Job *job = &entries.items[0].job;
  Context *c = job->c;
  check_library_name(c, output);
  if (job->target->device && job->target->device->gpu->language == LANGUAGE_METAL)
    fail(c, ERROR_UNSUPPORTED,
         "Tenon has no runtime for Metal, so it makes no library; --output-format source writes "
         "the kernels, the host's C and the weights, for a program that supplies the device table");
  PendingFile *library = begin_output(c, entries, output);
  PendingFile *header = begin_output(c, entries, path_with_extension(c, output, ".h"));
  Toolchain *toolchain = toolchain_open(job);
  toolchain_add(toolchain, (Unit){"host", .source = sources_host(&sources)});

  sources = prepare(entries, sources, toolchain);
  note_host_work(job, &sources);
  FOR_EACH (name, sources.libraries)
    toolchain_add(toolchain, (Unit){name, .source = sources_library(&sources, name)});
  toolchain_add(toolchain,
                (Unit){"wrapper", .source = sources_wrapper(&sources), .generated = true});

  const char *place = sources.separate_weights
                          ? path_with_extension(c, output, ".weights")
                          : format(c, "%s/weights", toolchain_folder(toolchain));
  PendingFile *weights = begin_output(c, entries, place);
  weights_file_write(job, &sources, toolchain, weights);
  if (sources.weight_bytes && !sources.separate_weights) {
    file_commit(c, weights);
    toolchain_add(toolchain,
                  (Unit){"weights", sources_weights(&sources, place), .includes_files = true});
  }
  const char *declarations = sources_header(&sources);
  file_append(c, header, declarations, strlen(declarations));
  if (path_has_extension(output, ".a"))
    toolchain_archive(toolchain, library);
  else
    toolchain_link(toolchain, file_pending_path(library));

  job_progress(job, "finishing", 0, 0);
  if (sources.separate_weights) file_commit(c, weights);
  file_commit(c, header);
  file_commit(c, library);
}

static void write_sources(EntryJobList entries, Sources sources, const char *folder) {
  const Job *job = &entries.items[0].job;
  Context *c = job->c;
  sources = prepare(entries, sources, NULL);
  note_host_work(job, &sources);
  // A device's folder is all that some targets get, so it is complete.
  bool with_weights = sources.device && sources.weight_bytes;
  if (with_weights) sources.separate_weights = true, sources.record.weights_inside = false;
  StringList names = LIST_OF(c, StringList, format(c, "%s.h", sources.name), "wrapper.c", "host.c");
  StringList texts = LIST_OF(c, StringList, sources_header(&sources), sources_wrapper(&sources),
                             sources_host(&sources));
  FOR_EACH (library, sources.libraries) {
    PUSH(c, names, format(c, "%s.c", library));
    PUSH(c, texts, sources_library(&sources, library));
  }
  FOR_EACH (variant, sources.variants) {
    PUSH(c, names, format(c, "kernels%s.c", variant->suffix));
    PUSH(c, texts, sources_kernels(&sources, variant, 1).items[0]);
    if (!variant->device) continue;
    const DeviceSource *device = &variant->device->source;
    PUSH(c, names, format(c, "kernels%s.%s", variant->suffix, device->suffix));
    PUSH(c, texts, device->text);
    PUSH(c, names, format(c, "program%s.c", variant->suffix));
    PUSH(c, texts, sources_program(&sources, variant));
  }
  folder_make(c, folder);
  LIST(PendingFile *) files = {0};
  FOR_RANGE (i, names.count) {
    PUSH(c, files, begin_output(c, entries, format(c, "%s/%s", folder, names.items[i])));
    file_append(c, LAST(files), texts.items[i], strlen(texts.items[i]));
  }
  if (with_weights) {
    PUSH(c, files, begin_output(c, entries, format(c, "%s/%s.weights", folder, sources.name)));
    weights_file_write(job, &sources, NULL, LAST(files));
  }
  job_progress(job, "finishing", 0, 0);
  FOR_EACH (file, files) file_commit(c, file);
}

typedef struct Order {
  EntryJobList entries;
  const char *output;
} Order;

static void write_artifact(Context *c, void *data) {
  const Order *order = data;
  Sources sources = describe_entries(c, order->entries);
  switch (order->entries.items[0].job.options->format) {
  case FORMAT_LIBRARY: write_library(order->entries, sources, order->output); break;
  case FORMAT_SOURCE: write_sources(order->entries, sources, order->output); break;
  }
}

void job_compile(EntryJobList entries, const char *output) {
  EntryJob suspect = entries.items[0];
  FOR_EACH (entry, entries)
    if (entry.passage.resumed_after) suspect = entry;
  job_blame_dump(&suspect.job, suspect.passage, write_artifact, &(Order){entries, output});
}
