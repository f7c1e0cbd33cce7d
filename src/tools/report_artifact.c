// What an artifact says about itself, for `tenon inspect`. The file is read and never loaded.
#include "tools/report.h"

#include <inttypes.h>

#include "base/table.h"
#include "driver/glibc.h"
#include "driver/host_work.h"
#include "runtime/embed/artifact.h"
#include "tools/figures.h"

typedef struct Inspection {
  Context *c;
  const ArtifactQuery *query;
  ElfFile file;
  Description description;
  const DescribedTarget *target; // whose figures are shown
  StringList *notes;
  Text out;
} Inspection;

static const char *counted(Context *c, int count, const char *noun) {
  return format(c, "%d %s%s", count, noun, count == 1 ? "" : "s");
}

static void print_table(Inspection *s, const Table *table) {
  if (s->out.size) text_add(s->c, &s->out, "\n");
  table_print(s->c, &s->out, table);
}

// The artifact as a whole.

static bool suits(Context *c, const DescribedTarget *target, const Target *native) {
  NameList present = {0};
  FOR_EACH (feature, native->features) PUSH(c, present, name_of(c, feature));
  FOR_EACH (feature, target->features)
    if (!CONTAINS(present, name_of(c, feature))) return false;
  return true;
}

// The one that opening would pick on this machine, or NULL.
static const DescribedTarget *target_here(const Inspection *s) {
  Context *c = s->c;
  const Target *native = target_parse(c, "native");
  if (native->architecture && !string_equal(native->architecture, elf_processor(c, &s->file)))
    return NULL;
  const char *cap = system_variable("TENON_MAX_TARGET");
  const DescribedTarget *best = NULL;
  for (int i = s->description.targets.count; i-- > 0;) {
    const DescribedTarget *target = &s->description.targets.items[i];
    if (suits(c, target, native)) best = target;
    if (cap && string_equal(cap, target->name)) break;
  }
  return best;
}

static void add_targets(Inspection *s, Table *facts) {
  Context *c = s->c;
  const Description *d = &s->description;
  StringList names = {0}, features = LAST(d->targets).features;
  FOR_EACH (target, d->targets) PUSH(c, names, *target.device ? target.device : target.name);
  const DescribedTarget *here = target_here(s);
  s->target = here ? here : d->targets.items;
  TABLE_ROW(c, *facts, "target",
            format(c, "%s%s", names.count > 1 ? "portable: " : "", join(c, names, ", ")));
  if (!here) TABLE_ROW(c, *facts, "runs here", "no");
  if (here && names.count > 1) TABLE_ROW(c, *facts, "runs here as", here->name);
  TABLE_ROW(c, *facts, "CPU needs",
            format(c, "%s%s%s", elf_processor(c, &s->file), features.count ? " with " : "",
                   join(c, features, " ")));
}

static void add_system(const Inspection *s, Table *facts) {
  Context *c = s->c;
  if (s->file.is_archive) {
    TABLE_ROW(c, *facts, "glibc needs", "what the program is linked with");
    TABLE_ROW(c, *facts, "link with", "-lm -ldl -pthread");
    return;
  }
  const char *glibc = glibc_needed(c, elf_needed_versions(c, &s->file));
  TABLE_ROW(c, *facts, "glibc needs", glibc ? format(c, "%s or later", glibc) : "no version");
  TABLE_ROW(c, *facts, "libraries", join(c, elf_needed_libraries(c, &s->file), " "));
}

static void print_artifact(Inspection *s) {
  Context *c = s->c;
  const Description *d = &s->description;
  Table facts = {.alignment = "ll"};
  TABLE_ROW(c, facts, "name", d->name);
  const char *ours =
      d->abi_version == TENON_ABI_VERSION ? "" : format(c, " (loads here: %d)", TENON_ABI_VERSION);
  TABLE_ROW(
      c, facts, "ABI version",
      format(c, "%" PRId64 "%s%s", d->abi_version, ours, d->has_tvm_ffi ? ", and tvm-ffi" : ""));
  add_targets(s, &facts);
  add_system(s, &facts);
  TABLE_ROW(c, facts, "weights",
            format(c, "%s%s", table_quantity(c, (double)d->weight_bytes, "B"),
                   d->has_separate_weights ? ", in a file of their own" : ""));
  if (d->externals.count) TABLE_ROW(c, facts, "external functions", join(c, d->externals, ", "));
  print_table(s, &facts);
}

// Its entries.

static bool has_input(const DescribedEntry *entry, const char *name) {
  FOR_EACH (input, entry->inputs)
    if (string_equal(input.name, name)) return true;
  return false;
}

static bool has_symbol(const DescribedEntry *entry, const char *name) {
  FOR_EACH (symbol, entry->symbols)
    if (string_equal(symbol.info.name, name)) return true;
  return false;
}

// An entry ignores a name that is only another's. One that is nobody's stays, to be refused.
static bool concerns(const Inspection *s, const DescribedEntry *entry, const char *name,
                     bool (*has)(const DescribedEntry *, const char *)) {
  bool is_known = false;
  FOR_EACH (other, s->target->entries) is_known |= has(&other, name);
  return !is_known || has(entry, name);
}

static const int64_t *choose_sizes(const Inspection *s, const DescribedEntry *entry) {
  Context *c = s->c;
  InputRequest request = {0};
  FOR_EACH (shape, s->query->sizes.shapes)
    if (concerns(s, entry, shape.name, has_input)) PUSH(c, request.shapes, shape);
  FOR_EACH (size, s->query->sizes.sizes)
    if (concerns(s, entry, size.name, has_symbol)) PUSH(c, request.sizes, size);
  LIST(TenonSymbolInfo) symbols = {0};
  FOR_EACH (symbol, entry->symbols) PUSH(c, symbols, symbol.info);
  TenonSignature signature = {.input_count = entry->inputs.count,
                              .inputs = entry->inputs.items,
                              .symbol_count = symbols.count,
                              .symbols = symbols.items};
  return inputs_sizes(c, &signature, &request, s->notes);
}

static const char *describe_range(Context *c, TenonSymbolInfo symbol) {
  if (symbol.max == INT64_MAX) return format(c, "%" PRId64 " or more", symbol.min);
  return format(c, "%" PRId64 " to %" PRId64, symbol.min, symbol.max);
}

static void print_signature(Inspection *s, const DescribedEntry *entry) {
  Context *c = s->c;
  Table table = {.alignment = "lll"};
  TABLE_ROW(c, table, "entry", entry->name, "");
  FOR_EACH (port, entry->inputs) TABLE_ROW(c, table, "input", port.name, array_port_text(c, &port));
  FOR_EACH (port, entry->outputs)
    TABLE_ROW(c, table, "output", port.name, array_port_text(c, &port));
  FOR_EACH (symbol, entry->symbols)
    TABLE_ROW(c, table, "dimension", symbol.info.name, describe_range(c, symbol.info));
  print_table(s, &table);
}

static void print_calls(Inspection *s, const DescribedEntry *entry, const Figures *figures) {
  Context *c = s->c;
  Table table = {.alignment = "rlrrl"};
  TABLE_ROW(c, table, "call", "kernel", "arithmetic", "memory", "nodes");
  FOR_RANGE (i, entry->calls.count) {
    DescribedCall call = entry->calls.items[i];
    TABLE_ROW(c, table, format(c, "%d", i), entry->kernels.items[call.kernel].name,
              table_quantity(c, figures->operations[call.kernel], "FLOP"),
              table_quantity(c, figures->bytes[call.kernel], "B"), call.nodes);
  }
  print_table(s, &table);
}

static void print_host_work(Inspection *s, const DescribedEntry *entry, const Figures *figures) {
  Context *c = s->c;
  Table table = {.alignment = "lll"};
  FOR_EACH (call, entry->calls) {
    DescribedKernel kernel = entry->kernels.items[call.kernel];
    // A kernel's bytes count both ends of a copy.
    const char *bytes =
        figures->refusal ? "" : table_quantity(c, figures->bytes[call.kernel] / 2, "B");
    host_work_row(c, &table, kernel.kind, kernel.name, call.nodes, kernel.reason, bytes);
  }
  if (table.cells.count) print_table(s, &table);
}

static void add_device_memory(const Inspection *s, Table *facts, const Figures *figures) {
  Context *c = s->c;
  double workspace = figures->device_workspace_bytes;
  double all = workspace + figures->device_port_bytes + (double)s->description.weight_bytes;
  TABLE_ROW(c, *facts, "device workspace", table_quantity(c, workspace, "B"));
  TABLE_ROW(c, *facts, "device memory in all", table_quantity(c, all, "B"));
}

static void add_registers(Context *c, Table *facts, const DescribedEntry *entry) {
  int most = 0;
  StringList spills = {0};
  FOR_EACH (usage, entry->usage) {
    if (usage.registers > most) most = usage.registers;
    if (usage.spill_bytes)
      PUSH(c, spills, format(c, "%s (%d B)", usage.function, usage.spill_bytes));
  }
  TABLE_ROW(c, *facts, "registers", format(c, "at most %d a thread", most));
  TABLE_ROW(c, *facts, "register spills", spills.count ? join(c, spills, ", ") : "none");
}

// Sizes that the model refuses spoil only the figures that depend on them.
static void print_figures(Inspection *s, const DescribedEntry *entry) {
  Context *c = s->c;
  int threads = s->query->threads;
  Figures figures = figures_at(c, entry, choose_sizes(s, entry), threads);
  Table facts = {.alignment = "ll"};
  if (figures.refusal) {
    TABLE_ROW(c, facts, "workspace", format(c, "unknown, because %s", figures.refusal));
  } else {
    double operations = 0;
    FOR_EACH (call, entry->calls) operations += figures.operations[call.kernel];
    TABLE_ROW(c, facts, "workspace",
              format(c, "%s on %s", table_quantity(c, figures.workspace_bytes, "B"),
                     counted(c, threads, "thread")));
    if (*s->target->device) add_device_memory(s, &facts, &figures);
    TABLE_ROW(c, facts, "arithmetic", table_quantity(c, operations, "FLOP"));
  }
  TABLE_ROW(c, facts, "kernels",
            format(c, "%d, in %s", entry->kernels.count, counted(c, entry->calls.count, "call")));
  if (entry->usage.count) add_registers(c, &facts, entry);
  print_table(s, &facts);
  print_host_work(s, entry, &figures);
  if (s->query->lists_calls && !figures.refusal) print_calls(s, entry, &figures);
}

const char *report_artifact(Context *c, const char *path, const ArtifactQuery *query,
                            StringList *notes) {
  Inspection s = {c, query, elf_open(c, path), .notes = notes};
  s.description = description_read(c, &s.file);
  print_artifact(&s);
  FOR_EACH (entry, s.target->entries) {
    print_signature(&s, &entry);
    print_figures(&s, &entry);
  }
  return text_string(&s.out);
}
