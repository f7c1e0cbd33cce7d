// Hashes an artifact's C as it is without names and messages. Exporters number nodes, weights and
// dimensions anew each time, and none of that changes what the code does.
#include "driver/fingerprint.h"

#include <inttypes.h>
#include <string.h>

#include "base/integer.h"
#include "emit/emit.h"
#include "ir/object.h"

static uint64_t hash_text(uint64_t hash, const char *text) {
  return hash_bytes(hash, text, strlen(text));
}

static const char *of_entry(Context *c, const Signature *signature) {
  return signature->prefix == signature->name ? "" : format(c, " of entry '%s'", signature->entry);
}

static void add_ports(Context *c, Fingerprint *print, StringList *ports, const Signature *signature,
                      ArgumentList arguments) {
  FOR_EACH (port, arguments) {
    StringList extents = {0};
    FOR_EACH (extent, port.type->shape) {
      PUSH(c, extents,
           expr_is_constant(extent) ? format(c, "%" PRId64, extent->constant.integer) : "?");
      FOR_RANGE (i, signature->symbols.count)
        print->hash = hash_mix(print->hash, signature->symbols.items[i].variable == extent);
    }
    const Contents *contents = port.type->contents;
    const char *type = format(c, "%s[%s]", dtype_name(port.type->element), join(c, extents, ", "));
    if (contents) {
      Contents nameless = contents_within(c, *contents, (SymbolList){0});
      type = contents_spell(c, &nameless);
    }
    PUSH(c, *ports, format(c, "'%s' %s%s", port.label, type, of_entry(c, signature)));
    print->hash = hash_text(print->hash, LAST(*ports));
  }
}

// `hashes` has those of the kernel's callees.
static uint64_t hash_kernel(Context *c, const Target *target, const Kernel *kernel,
                            const Map *hashes) {
  uint64_t hash = hash_text(0, emit_c_anonymous(c, target, kernel));
  FOR_EACH (s, stmts_find(c, kernel->body, STMT_CALL))
    hash = hash_mix(hash, (uint64_t)map_get_integer(hashes, s->call.kernel));
  return hash;
}

// The wrapper passes each size to a kernel by its place in the signature.
static uint64_t hash_sizes(uint64_t hash, SymbolList symbols, const Kernel *kernel) {
  FOR_EACH (size, kernel->sizes)
    FOR_EACH (symbol, symbols) hash = hash_mix(hash, symbol.variable == size.variable);
  return hash;
}

static Layer layer_of(Context *c, const Signature *signature, const Kernel *host, const Stmt *call,
                      const Map *hashes) {
  StringList nodes = call->call.site.origins;
  const char *name = nodes.count ? join(c, nodes, ", ") : call->call.kernel->name;
  Layer layer = {format(c, "layer '%s'%s", name, of_entry(c, signature)),
                 .code = (uint64_t)map_get_integer(hashes, call->call.kernel)};
  FOR_EACH (argument, call->call.arguments) {
    if (argument->kind != EXPR_ADDRESS || !expr_is_constant(argument->value)) continue;
    const Parameter *base = kernel_parameter(host, argument->buffer);
    if (base && base->role == ROLE_CONSTANT)
      layer.places = hash_mix(layer.places, (uint64_t)argument->value->constant.integer + 1);
  }
  return layer;
}

void fingerprint_add(Context *c, Fingerprint *print, const Signature *signature,
                     const Target *target, const Program *program, const Kernel *extents) {
  add_ports(c, print, &print->inputs, signature, signature->inputs);
  add_ports(c, print, &print->outputs, signature, signature->outputs);
  uint64_t hash = hash_text(print->hash, target->name);
  FOR_EACH (symbol, signature->symbols)
    hash = hash_mix(hash_mix(hash, (uint64_t)symbol.low), (uint64_t)symbol.high);
  FOR_EACH (part, program->weights)
    hash = hash_mix(hash_mix(hash, (uint64_t)part.offset), (uint64_t)part.bytes);

  Map hashes = {0};
  KernelList kernels = program->kernels;
  PUSH(c, kernels, extents);
  FOR_EACH (kernel, kernels) {
    uint64_t own = hash_kernel(c, target, kernel, &hashes);
    map_put_integer(c, &hashes, kernel, (int64_t)own);
    if (kernel == program->entry || kernel == extents)
      hash = hash_sizes(hash_mix(hash, own), signature->symbols, kernel);
    FOR_EACH (call, program_calls(c, kernel))
      PUSH(c, print->layers, layer_of(c, signature, kernel, call, &hashes));
  }
  print->hash = hash;
}

// Finding a difference.

static const char *port_difference(Context *c, const char *role, StringList old, StringList fresh) {
  FOR_RANGE (i, integer_max(old.count, fresh.count)) {
    if (i == old.count) return format(c, "the library has no %s %s", role, fresh.items[i]);
    if (i == fresh.count) return format(c, "the %s %s is missing", role, old.items[i]);
    if (!string_equal(old.items[i], fresh.items[i]))
      return format(c, "the %s %s is %s in the library", role, fresh.items[i], old.items[i]);
  }
  return NULL;
}

static const char *code_difference(Context *c, const Fingerprint *old, const Fingerprint *fresh) {
  FOR_RANGE (i, integer_max(old->layers.count, fresh->layers.count)) {
    if (i == old->layers.count)
      return format(c, "the library has no %s", fresh->layers.items[i].name);
    Layer was = old->layers.items[i];
    if (i == fresh->layers.count) return format(c, "the library's %s is missing", was.name);
    Layer now = fresh->layers.items[i];
    if (now.code == was.code) continue;
    return format(c,
                  "%s needs other code than the library has%s. Shapes, attributes and single "
                  "numbers, such as a scale or a bound, are part of the code",
                  now.name, string_equal(now.name, was.name) ? "" : format(c, " for %s", was.name));
  }
  return NULL;
}

// The code of each layer is the same.
static const char *place_difference(Context *c, const Fingerprint *old, const Fingerprint *fresh) {
  FOR_RANGE (i, old->layers.count)
    if (old->layers.items[i].places != fresh->layers.items[i].places)
      return format(c,
                    "the weights of %s would lie elsewhere. Equal weights are stored once, and "
                    "some are equal in only one of the two models",
                    fresh->layers.items[i].name);
  return NULL;
}

const char *fingerprint_difference(Context *c, const Fingerprint *recorded,
                                   const Fingerprint *fresh) {
  if (recorded->hash == fresh->hash) return NULL;
  const char *found = port_difference(c, "input", recorded->inputs, fresh->inputs);
  if (!found) found = code_difference(c, recorded, fresh);
  if (!found) found = port_difference(c, "output", recorded->outputs, fresh->outputs);
  if (!found) found = place_difference(c, recorded, fresh);
  return found ? found
               : "its layers are alike, but they are connected or checked differently, or have "
                 "other constant strings";
}
