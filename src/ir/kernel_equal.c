// Compares and hashes kernels. Expressions, buffers and names are interned, so they count by their
// addresses. The builder asks about every call of a graph, so nothing here allocates.
#include <string.h>

#include "ir/external.h"

static uint64_t hash_list(uint64_t hash, StmtList list) {
  FOR_EACH (s, list) {
    hash = hash_mix(hash, s->kind);
    for (int i = 0; stmt_expression(s, i); i++) hash = hash_pointer(hash, stmt_expression(s, i));
    for (int i = 0; stmt_body(s, i); i++) hash = hash_list(hash, *stmt_body(s, i));
  }
  return hash;
}

uint64_t kernel_hash(const Kernel *kernel) {
  uint64_t hash = kernel->trace ? hash_bytes(0, kernel->trace, strlen(kernel->trace)) : 0;
  FOR_EACH (parameter, kernel->parameters) hash = hash_pointer(hash, parameter.buffer);
  return hash_list(hash, kernel->body);
}

static bool same_sites(Site a, Site b) {
  if (a.origins.count != b.origins.count || a.faults.count != b.faults.count) return false;
  FOR_RANGE (i, a.origins.count)
    if (!string_equal(a.origins.items[i], b.origins.items[i])) return false;
  FOR_RANGE (i, a.faults.count) {
    Message x = a.faults.items[i], y = b.faults.items[i];
    if (!string_equal(x.text, y.text) || !LISTS_EQUAL(x.values, y.values)) return false;
  }
  return true;
}

static bool same_blocks(const Block *a, const Block *b) {
  if (a->name != b->name || a->opaque != b->opaque || a->axes.count != b->axes.count) return false;
  FOR_RANGE (i, a->axes.count) {
    Axis x = a->axes.items[i], y = b->axes.items[i];
    if (x.variable != y.variable || x.reduces != y.reduces) return false;
  }
  return true;
}

// All but the expressions and the bodies, of two statements of one kind.
static bool same_fields(const Stmt *a, const Stmt *b) {
  switch (a->kind) {
  case STMT_LOOP:
    return a->loop.variable == b->loop.variable && a->loop.kind == b->loop.kind &&
           a->loop.thread == b->loop.thread;
  case STMT_BLOCK: return same_blocks(&a->block, &b->block);
  case STMT_LET: return a->let.variable == b->let.variable;
  case STMT_ALLOCATE: return a->allocate.buffer == b->allocate.buffer;
  case STMT_ASSERT: return string_equal(a->assertion.message.text, b->assertion.message.text);
  case STMT_CALL: return a->call.kernel == b->call.kernel && same_sites(a->call.site, b->call.site);
  case STMT_ATOMIC: return a->atomic.old == b->atomic.old;
  case STMT_SHUFFLE: return a->shuffle.variable == b->shuffle.variable;
  case STMT_INSTRUCTION:
    return a->instruction.op == b->instruction.op &&
           a->instruction.variable == b->instruction.variable;
  case STMT_BARRIER:
  case STMT_STORE:
  case STMT_WHILE:
  case STMT_BREAK:
  case STMT_CHECK:
  case STMT_IF:
  case STMT_PREFETCH: break;
  }
  return true;
}

static bool same_lists(StmtList first, StmtList second) {
  if (first.count != second.count) return false;
  FOR_RANGE (at, first.count) {
    const Stmt *a = first.items[at], *b = second.items[at];
    if (a == b) continue;
    if (a->kind != b->kind || !same_fields(a, b)) return false;
    for (int i = 0; stmt_expression(a, i) || stmt_expression(b, i); i++)
      if (stmt_expression(a, i) != stmt_expression(b, i)) return false;
    for (int i = 0; stmt_body(a, i); i++)
      if (!same_lists(*stmt_body(a, i), *stmt_body(b, i))) return false;
  }
  return true;
}

static bool same_signatures(const Kernel *a, const Kernel *b) {
  if (a->parameters.count != b->parameters.count || a->sizes.count != b->sizes.count) return false;
  FOR_RANGE (i, a->parameters.count) {
    Parameter x = a->parameters.items[i], y = b->parameters.items[i];
    if (x.buffer != y.buffer || x.role != y.role) return false;
  }
  FOR_RANGE (i, a->sizes.count) {
    Symbol x = a->sizes.items[i], y = b->sizes.items[i];
    if (x.variable != y.variable || x.low != y.low || x.high != y.high) return false;
  }
  return true;
}

bool kernel_equal(const Kernel *a, const Kernel *b) {
  bool same_traces = a->trace && b->trace ? string_equal(a->trace, b->trace) : a->trace == b->trace;
  return a->kind == b->kind && a->on_device == b->on_device && a->is_narrow == b->is_narrow &&
         a->on_host == b->on_host && a->work == b->work && same_traces && same_signatures(a, b) &&
         external_equal(a->external, b->external) && same_lists(a->body, b->body);
}
