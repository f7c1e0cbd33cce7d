// The built-in functions on sequences and optionals; ir/object.h says how the IR uses them. Each
// borrows the objects that it is given, and its result is a new reference. An optional that holds
// nothing is NULL, and one that holds a tensor is a sequence of one.
#include "runtime/embed/objects.h"

#define BUILTIN(name)                                                                              \
  static int32_t name(TenonContext *context __attribute__((unused)), const TenonArgument *a,       \
                      int32_t count __attribute__((unused)))
#define FAIL(text, ...) tenon_fail(context, text, (const int64_t[]){__VA_ARGS__})

static void *pointer_in(TenonArgument handle) {
  void *pointer;
  memcpy((void *)&pointer, tenon_argument_view(handle)->data, sizeof pointer);
  return pointer;
}

static int32_t give_pointer(TenonArgument result, void *pointer) {
  memcpy(tenon_argument_view(result)->data, (const void *)&pointer, sizeof pointer);
  return 0;
}

// `made` is NULL if there was no memory for it.
static int32_t give(TenonContext *context, TenonArgument result, void *made) {
  return made ? give_pointer(result, made) : tenon_fail_for_memory(context);
}

static int32_t refuse_absent(TenonContext *context) {
  return tenon_fail(context, "the optional holds nothing", NULL);
}

static int64_t integer_at(const TenonTensorView *view, int64_t i) {
  return view->type.bits == 32 ? ((const int32_t *)view->data)[i]
                               : ((const int64_t *)view->data)[i];
}

static void copy_bytes(void *to, const void *from, int64_t bytes) {
  if (bytes) memcpy(to, from, (size_t)bytes);
}

// A position, from the front. `beyond` is 1 if it may be the end; the default is the last there is.
static int32_t find_position(TenonContext *context, const Object *object, TenonArgument given,
                             int64_t beyond, int64_t *position) {
  if (!object) return refuse_absent(context);
  int64_t last = object->count - 1 + beyond;
  if (last < 0) return tenon_fail(context, "the sequence is empty", NULL);
  *position = tenon_argument_view(given) ? integer_at(tenon_argument_view(given), 0) : last;
  if (*position < -object->count || *position > last)
    return FAIL("the position is {}; it must be from {} to {}", *position, -object->count, last);
  if (*position < 0) *position += object->count;
  return 0;
}

// Counting.

BUILTIN(retain) { // (object)
  Object *object = pointer_in(a[0]);
  if (object) object->references++;
  return 0;
}

BUILTIN(release) { // (object)
  object_release(context, pointer_in(a[0]));
  return 0;
}

BUILTIN(share) { // (object) -> object
  return retain(context, a, 1) || give_pointer(a[1], pointer_in(a[0]));
}

// Making objects.

BUILTIN(none) { return give_pointer(a[0], NULL); } // () -> object

BUILTIN(unwrap) { // (object) -> object
  return pointer_in(a[0]) ? share(context, a, count) : refuse_absent(context);
}

static Counted *copy_of(TenonContext *context, const TenonTensorView *view) {
  Counted *tensor = counted_create(context, view->type, view->rank, view->shape, NULL);
  if (tensor) copy_bytes(tensor->data, view->data, tensor->bytes);
  return tensor;
}

BUILTIN(pack) { // (*tensors) -> object
  Object *object = object_create(context, count - 1);
  for (int32_t i = 0; object && i < count - 1; i++) {
    Counted *tensor = copy_of(context, tenon_argument_view(a[i]));
    if (!tensor) return tenon_fail_for_memory(context);
    object_push(object, tensor);
  }
  return give(context, a[count - 1], object);
}

BUILTIN(insert) { // (object, tensor, position=None) -> object
  const Object *old = pointer_in(a[0]);
  int64_t position = 0;
  if (find_position(context, old, a[2], 1, &position)) return 1;
  Counted *tensor = copy_of(context, tenon_argument_view(a[1]));
  bool in_place = position == old->store->used && position < old->store->capacity;
  Object *object = in_place ? object_over(context, old->store, position)
                            : object_create(context, 2 * old->count + 4);
  if (!tensor || !object) return tenon_fail_for_memory(context);
  if (!in_place) object_push_range(object, old, 0, position);
  object_push(object, tensor);
  object_push_range(object, old, position, old->count);
  return give_pointer(a[3], object);
}

BUILTIN(erase) { // (object, position=None) -> object
  const Object *old = pointer_in(a[0]);
  int64_t position = 0;
  if (find_position(context, old, a[1], 0, &position)) return 1;
  if (position == old->count - 1)
    return give(context, a[2], object_over(context, old->store, position));
  Object *object = object_create(context, old->count);
  if (object) object_push_range(object, old, 0, position);
  if (object) object_push_range(object, old, position + 1, old->count);
  return give(context, a[2], object);
}

// Reading them.

BUILTIN(present) { // (object) -> bool
  *(uint8_t *)tenon_argument_view(a[1])->data = pointer_in(a[0]) != NULL;
  return 0;
}

BUILTIN(length) { // (object) -> int64
  const Object *object = pointer_in(a[0]);
  if (!object) return refuse_absent(context);
  *(int64_t *)tenon_argument_view(a[1])->data = object->count;
  return 0;
}

static int32_t check_rank(TenonContext *context, int64_t i, int64_t rank, int64_t wanted) {
  return rank == wanted ? 0 : FAIL("tensor {} has {} axes; it must have {}", i, rank, wanted);
}

// A negative one of the extents that are `wanted` allows any.
static int32_t check_shape(TenonContext *context, int64_t i, const Counted *tensor, int64_t rank,
                           const int64_t *wanted) {
  if (check_rank(context, i, tensor->rank, rank)) return 1;
  for (int32_t axis = 0; axis < rank; axis++)
    if (wanted[axis] >= 0 && tensor->shape[axis] != wanted[axis])
      return FAIL("tensor {} has the extent {} along axis {}; it must have {}", i,
                  tensor->shape[axis], axis, wanted[axis]);
  return 0;
}

static int32_t check_type(TenonContext *context, const Counted *tensor, TenonElement type) {
  if (!memcmp(&tensor->type, &type, sizeof type)) return 0;
  return tenon_fail(context, "the tensor's elements are not of the declared type", NULL);
}

// Stores the extents along some axes.
static int32_t give_extents(TenonArgument result, const int64_t *shape, TenonArgument axes) {
  int64_t *extents = tenon_argument_view(result)->data;
  for (int64_t i = 0; i < tenon_view_count(tenon_argument_view(axes)); i++)
    extents[i] = shape[integer_at(tenon_argument_view(axes), i)];
  return 0;
}

BUILTIN(extents) { // (object, position=None) -> uint64[len(axes)], rank, axes
  const Object *object = pointer_in(a[0]);
  int64_t i = 0;
  if (find_position(context, object, a[1], 0, &i)) return 1;
  const Counted *tensor = object->store->tensors[i];
  return check_rank(context, i, tensor->rank, a[3].as.integer) ||
         give_extents(a[2], tensor->shape, a[4]);
}

BUILTIN(unpack) { // (object, position=None) -> tensor
  const Object *object = pointer_in(a[0]);
  const TenonTensorView *result = tenon_argument_view(a[2]);
  int64_t i = 0;
  if (find_position(context, object, a[1], 0, &i)) return 1;
  const Counted *tensor = object->store->tensors[i];
  if (check_type(context, tensor, result->type) ||
      check_shape(context, i, tensor, result->rank, result->shape))
    return 1;
  copy_bytes(result->data, tensor->data, tensor->bytes);
  return 0;
}

// Joining and splitting. The whole is [outer, axis, inner], and a part has a run of each row.

static int64_t outer_count(const TenonTensorView *whole, int64_t axis) {
  int64_t outer = tenon_view_count(whole) != 0;
  for (int64_t i = 0; i < axis; i++) outer *= whole->shape[i];
  return outer;
}

// Returns the end of the part's run in the first row.
static char *move_part(const TenonTensorView *whole, int64_t axis, char *run, Counted *part,
                       bool to_whole) {
  int64_t outer = outer_count(whole, axis);
  if (!outer || !part->bytes) return run;
  int64_t width = part->bytes / outer;
  int64_t row = dense_bytes(whole->type, whole->rank, whole->shape) / outer;
  for (int64_t i = 0; i < outer; i++) {
    char *there = run + i * row, *here = part->data + i * width;
    copy_bytes(to_whole ? there : here, to_whole ? here : there, width);
  }
  return run + width;
}

// The shape of the whole, which has `rank` axes. `how` has the axis, and whether that is a new one.
static int32_t joined_shape(TenonContext *context, const Object *object, int64_t rank,
                            const TenonArgument *how, int64_t *shape) {
  if (!object) return refuse_absent(context);
  int64_t axis = how[0].as.integer, stack = how[1].as.integer, total = 0;
  int64_t part[COUNTED_MAX_RANK] = {0};
  if (!object->count && !how[2].as.integer)
    return tenon_fail(context, "the sequence is empty", NULL);
  for (int64_t i = 0; i < object->count; i++) {
    const Counted *tensor = object->store->tensors[i];
    if (!i) copy_bytes(part, tensor->shape, tensor->rank * (int64_t)sizeof *part);
    if (!stack) part[axis] = -1;
    if (check_shape(context, i, tensor, rank - stack, part)) return 1;
    total += stack ? 1 : tensor->shape[axis];
    if (total > INT64_MAX / 4) return tenon_fail_for_memory(context);
  }
  for (int64_t i = 0; i < rank; i++) shape[i] = i == axis ? total : part[i - (stack && i > axis)];
  return 0;
}

BUILTIN(joined_extents) { // (object) -> uint64[len(axes)], axis, stack, may_be_empty, rank, axes
  int64_t shape[COUNTED_MAX_RANK] = {0};
  return joined_shape(context, pointer_in(a[0]), a[5].as.integer, a + 2, shape) ||
         give_extents(a[1], shape, a[6]);
}

BUILTIN(join) { // (object) -> tensor, axis, stack, may_be_empty
  const Object *object = pointer_in(a[0]);
  const TenonTensorView *whole = tenon_argument_view(a[1]);
  int64_t shape[COUNTED_MAX_RANK] = {0};
  if (joined_shape(context, object, whole->rank, a + 2, shape)) return 1;
  for (int32_t axis = 0; object->count && axis < whole->rank; axis++)
    if (shape[axis] != whole->shape[axis])
      return FAIL("the result has the extent {} along axis {}; it must have {}", shape[axis], axis,
                  whole->shape[axis]);
  char *run = whole->data;
  for (int64_t i = 0; i < object->count; i++) {
    if (check_type(context, object->store->tensors[i], whole->type)) return 1;
    run = move_part(whole, a[2].as.integer, run, object->store->tensors[i], true);
  }
  return 0;
}

// `sizes` has each part's extent, or is a scalar: that of all but the last.
static int32_t count_parts(TenonContext *context, const TenonTensorView *sizes, int64_t extent,
                           int64_t *parts) {
  *parts = sizes ? tenon_view_count(sizes) : extent;
  if (!sizes) return 0;
  int64_t left = extent, size = *parts ? integer_at(sizes, 0) : 0;
  if (!sizes->rank) {
    if (size < 1) return FAIL("'split' is {}; it must be positive", size);
    *parts = extent / size + (extent % size != 0);
    return 0;
  }
  for (int64_t i = 0; i < *parts && left >= 0; i++) {
    size = integer_at(sizes, i);
    if (size < 0) return FAIL("'split' holds {}; it must not be negative", size);
    left -= size;
  }
  return left ? FAIL("'split' must sum to the extent of the axis, {}", extent) : 0;
}

BUILTIN(split) { // (tensor, sizes=None) -> object, axis, keepdims
  const TenonTensorView *whole = tenon_argument_view(a[0]), *sizes = tenon_argument_view(a[1]);
  int64_t axis = a[3].as.integer, left = whole->shape[axis], parts, shape[COUNTED_MAX_RANK];
  int32_t dropped = !a[4].as.integer, rank = whole->rank - dropped;
  if (count_parts(context, sizes, left, &parts)) return 1;
  for (int32_t i = 0; i < rank; i++) shape[i] = whole->shape[i + (dropped && i >= axis)];
  Object *object = object_create(context, parts);
  char *run = whole->data;
  for (int64_t i = 0; object && i < parts; i++) {
    int64_t size = sizes ? integer_at(sizes, sizes->rank ? i : 0) : 1;
    if (!dropped) left -= shape[axis] = size < left ? size : left;
    Counted *part = counted_create(context, whole->type, rank, shape, NULL);
    if (!part) return tenon_fail_for_memory(context);
    run = move_part(whole, axis, run, part, false);
    object_push(object, part);
  }
  return give(context, a[2], object);
}

// The model's inputs and outputs. Such a handle points to a TenonSequenceView, or to the
// TenonItemView of a lone tensor.

static int32_t check_item(TenonContext *context, int64_t i, TenonItemView item, TenonElement type) {
  if (item.rank < 0 || item.rank > COUNTED_MAX_RANK)
    return FAIL("tensor {} has {} axes; it may have 0 to {}", i, item.rank, COUNTED_MAX_RANK);
  if (item.rank && !item.shape) return FAIL("tensor {} has a NULL shape", i);
  int64_t bytes = dense_bytes(type, item.rank, item.shape);
  if (bytes < 0) return FAIL("tensor {} has a negative extent, or is too large", i);
  return bytes && !item.data ? FAIL("the data of tensor {} is NULL", i) : 0;
}

// The caller's elements are not copied.
BUILTIN(receive) { // (input) -> object, sequence, optional, code, bits, ranked, shape
  void *given = pointer_in(a[0]);
  if (!given && a[3].as.integer) return give_pointer(a[1], NULL);
  if (!given) return tenon_fail(context, "this input is not optional, but it is NULL", NULL);
  TenonSequenceView all =
      a[2].as.integer ? *(TenonSequenceView *)given : (TenonSequenceView){1, given};
  if (all.count < 0 || (all.count && !all.tensors))
    return FAIL("the count is {}, and there are not that many tensors", all.count);
  TenonElement type = {(uint8_t)a[4].as.integer, (uint8_t)a[5].as.integer, 1};
  const TenonTensorView *shape = tenon_argument_view(a[7]);
  Object *object = object_create(context, all.count);
  for (int64_t i = 0; object && i < all.count; i++) {
    TenonItemView item = all.tensors[i];
    if (check_item(context, i, item, type)) return 1;
    Counted *tensor = counted_create(context, type, item.rank, item.shape, item.data);
    if (!tensor) return tenon_fail_for_memory(context);
    if (a[6].as.integer && check_shape(context, i, tensor, shape->shape[0], shape->data)) return 1;
    object_push(object, tensor);
  }
  return give(context, a[1], object);
}

static int64_t aligned(int64_t bytes) {
  return (bytes + TENON_ALIGNMENT - 1) / TENON_ALIGNMENT * TENON_ALIGNMENT;
}

// Makes one block, which outlives the call: the views, the shapes, and each tensor's elements.
BUILTIN(deliver) { // (object) -> output, sequence
  const Object *object = pointer_in(a[0]);
  if (!object) return give_pointer(a[1], NULL);
  Counted *const *tensors = object->store->tensors;
  int64_t start = a[2].as.integer ? (int64_t)sizeof(TenonSequenceView) : 0;
  int64_t views = (start + object->count * (int64_t)sizeof(TenonItemView) + 7) / 8 * 8;
  int64_t head = views, elements = 0;
  for (int64_t i = 0; i < object->count && elements < INT64_MAX / 4; i++) {
    head += tensors[i]->rank * (int64_t)sizeof(int64_t);
    elements += aligned(tensors[i]->bytes);
  }
  char *block = context->allocate(context->host, aligned(head) + elements);
  if (!block) return tenon_fail_for_memory(context);
  TenonSequenceView all = {object->count, (TenonItemView *)(void *)(block + start)};
  copy_bytes(block, &all, start);
  int64_t *shape = (int64_t *)(void *)(block + views);
  char *data = block + aligned(head);
  for (int64_t i = 0; i < object->count; i++) {
    all.tensors[i] = (TenonItemView){data, tensors[i]->rank, shape};
    copy_bytes(shape, tensors[i]->shape, tensors[i]->rank * (int64_t)sizeof *shape);
    copy_bytes(data, tensors[i]->data, tensors[i]->bytes);
    shape += tensors[i]->rank;
    data += aligned(tensors[i]->bytes);
  }
  return give_pointer(a[1], block);
}

TENON_LIBRARY(objects, {"retain", retain}, {"release", release}, {"share", share}, {"none", none},
              {"unwrap", unwrap}, {"pack", pack}, {"insert", insert}, {"erase", erase},
              {"present", present}, {"length", length}, {"extents", extents}, {"unpack", unpack},
              {"joined_extents", joined_extents}, {"join", join}, {"split", split},
              {"receive", receive}, {"deliver", deliver});
