// Converts between named arrays and the pointers that a model's sequences and optionals are.
#include "tools/objects.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "tools/convert.h"

static const char *item_name(Context *c, const TenonTensorInfo *port, int64_t i) {
  return port->contents.is_sequence ? format(c, "%s[%" PRId64 "]", port->name, i) : port->name;
}

static const char *empty_name(Context *c, const TenonTensorInfo *port) {
  return format(c, "%s[]", port->name);
}

static void add_item(Context *c, NamedArrays *all, const char *name, DLDataType dtype,
                     TenonItem item) {
  PUSH(c, all->names, name);
  PUSH(
      c, all->arrays,
      (DLTensor){(void *)item.data, {kDLCPU, 0}, item.rank, dtype, .shape = (int64_t *)item.shape});
}

static void spread(Context *c, NamedArrays *all, const TenonTensorInfo *port, const void *held) {
  static const int64_t zero = 0;
  if (!held) return;
  DLDataType dtype = port->contents.dtype;
  TenonSequence sequence =
      port->contents.is_sequence ? *(const TenonSequence *)held : (TenonSequence){1, held};
  if (!sequence.count) add_item(c, all, empty_name(c, port), dtype, (TenonItem){&zero, 1, &zero});
  for (int64_t i = 0; i < sequence.count; i++)
    add_item(c, all, item_name(c, port, i), dtype, sequence.tensors[i]);
}

NamedArrays objects_spread(Context *c, const TenonTensorInfo *ports, const DLTensor *values,
                           int count) {
  NamedArrays all = {0};
  FOR_RANGE (i, count) {
    if (tenon_port_is_object(&ports[i])) {
      spread(c, &all, &ports[i], *(void **)values[i].data);
      continue;
    }
    PUSH(c, all.names, ports[i].name);
    PUSH(c, all.arrays, values[i]);
  }
  return all;
}

// The tensors after a gap would be dropped, and the run would look right.
static void refuse_gap(Context *c, const Npz *npz, const TenonTensorInfo *port, int count) {
  FOR_EACH (name, npz->names) {
    const char *bracket = strrchr(name, '[');
    int64_t position = bracket ? strtoll(bracket + 1, NULL, 10) : 0;
    if (position > count && string_equal(name, item_name(c, port, position)))
      fail(c, ERROR_INVALID, "'%s' has '%s' but no '%s'; number the arrays from 0, without gaps",
           npz->path, name, item_name(c, port, count));
  }
}

StringList object_names(Context *c, const Npz *npz, const TenonTensorInfo *port) {
  if (npz->lone_array.data) return LIST_OF(c, StringList, name_of(c, item_name(c, port, 0)));
  Map held = {0};
  FOR_EACH (name, npz->names) map_put(c, &held, name_of(c, name), name);
  StringList names = {0};
  do {
    Name next = name_of(c, item_name(c, port, names.count));
    if (!map_get(&held, next)) break;
    PUSH(c, names, next);
  } while (port->contents.is_sequence);
  if (port->contents.is_sequence) refuse_gap(c, npz, port, names.count);
  Name empty = name_of(c, empty_name(c, port));
  if (!names.count && port->contents.is_sequence && map_get(&held, empty)) PUSH(c, names, empty);
  return names;
}

static DLTensor holding(Context *c, const TenonTensorInfo *port, const void *pointer) {
  DLTensor cell = array_describe(c, port->dtype, 0, port->shape);
  array_allocate(c, &cell);
  *(const void **)cell.data = pointer;
  return cell;
}

static DLTensor holding_items(Context *c, const TenonTensorInfo *port, TenonSequence sequence) {
  return holding(c, port,
                 port->contents.is_sequence ? (const void *)CLONE(c, &sequence) : sequence.tensors);
}

int object_count(Context *c, const TenonTensorInfo *port, StringList names) {
  return names.count && string_equal(names.items[0], empty_name(c, port)) ? 0 : names.count;
}

DLTensor object_read(Context *c, const Npz *npz, const TenonTensorInfo *port, StringList names,
                     StringList *notes) {
  if (!names.count) return holding(c, port, NULL);
  int count = object_count(c, port, names);
  TenonItem *items = NEW_ARRAY(c, TenonItem, count);
  FOR_RANGE (i, count) {
    DLTensor array;
    npz_read(c, npz, names.items[i], &array);
    TenonTensorInfo item = {names.items[i], port->contents.dtype, .contents = port->contents};
    array = convert_input(c, npz->path, &item, array, notes);
    items[i] = (TenonItem){array.data, array.ndim, array.shape};
  }
  return holding_items(c, port, (TenonSequence){count, items});
}

DLTensor object_make_up(Context *c, const TenonTensorInfo *port, FillMode mode, uint64_t seed) {
  const TenonContentsInfo *contents = &port->contents;
  DLTensor array =
      array_describe(c, contents->dtype, contents->rank < 0 ? 0 : contents->rank, contents->shape);
  FOR_RANGE (axis, array.ndim)
    if (array.shape[axis] < 0) array.shape[axis] = 1;
  array_allocate(c, &array);
  array_fill(&array, mode, seed);
  TenonItem item = {array.data, array.ndim, array.shape};
  return holding_items(c, port, (TenonSequence){1, CLONE(c, &item)});
}
