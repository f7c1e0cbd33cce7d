// Places the shared buffers of each launch in one area. Two may overlap if a barrier lies between
// the last use of one and the first use of the other.
//
//   a = allocate(float32[64], "shared")       shared = allocate(uint8[256], "shared")
//   b = allocate(int32[32], "shared")    ->   a = allocate(float32[64], "shared",
//   at=address(shared, 0))
//   ... a ...; barrier(); ... b ...           b = allocate(int32[32], "shared", at=address(shared,
//   0))
#include "base/integer.h"
#include "loop/gpu/team.h"
#include "loop/passes.h"
#include "loop/statements.h"

enum { ALIGNMENT = 16 }; // of the widest load

// Time is counted in barriers.
typedef struct Tenant {
  const Buffer *buffer;
  int64_t bytes, offset; // -1 until it is placed
  int first, last;
  int64_t allocated; // the number of the last statement that did that
} Tenant;

typedef struct Area {
  Context *c;
  LIST(Tenant *) tenants;
  Map tenant_of;
  int time;
  int64_t statements;
  const Buffer *buffer;
} Area;

static bool needs_place(const Stmt *s) {
  return s->kind == STMT_ALLOCATE && !s->allocate.address &&
         s->allocate.buffer->scope == SCOPE_SHARED;
}

static void admit(Area *area, const Buffer *buffer) {
  Context *c = area->c;
  Tenant *tenant = map_get(&area->tenant_of, buffer);
  if (!tenant) {
    const Expr *span = buffer_span(c, buffer);
    if (!expr_is_constant(span))
      fail(c, ERROR_INVALID, "`%s` is shared, so its size must be constant", buffer->name);
    int64_t bytes = integer_round_up(span->constant.integer * dtype_bytes(buffer->type), ALIGNMENT);
    tenant = NEW(c, Tenant);
    *tenant = (Tenant){buffer, bytes, .offset = -1, .first = INT32_MAX, .last = -1};
    map_put(c, &area->tenant_of, buffer, tenant);
    PUSH(c, area->tenants, tenant);
  }
  tenant->allocated = area->statements;
}

static void use(Tenant *tenant, int first, int last) {
  if (!tenant) return;
  if (first < tenant->first) tenant->first = first;
  if (last > tenant->last) tenant->last = last;
}

static void survey(Area *area, StmtList list) {
  Context *c = area->c;
  FOR_EACH (s, list) {
    int start = area->time;
    int64_t number = ++area->statements;
    if (needs_place(s)) admit(area, s->allocate.buffer);
    FOR_EACH (e, stmt_expressions(c, s)) {
      FOR_EACH (load, expr_find(c, e, EXPR_LOAD))
        use(map_get(&area->tenant_of, load->buffer), start, start);
      FOR_EACH (address, expr_find(c, e, EXPR_ADDRESS))
        use(map_get(&area->tenant_of, address->buffer), start, INT32_MAX);
    }
    area->time += s->kind == STMT_BARRIER;
    FOR_EACH (body, stmt_bodies(c, s)) survey(area, body);
    // What a loop uses and does not allocate, its next iteration may use too.
    if (s->kind == STMT_LOOP || s->kind == STMT_WHILE)
      FOR_EACH (tenant, area->tenants)
        if (tenant->allocated < number && stmts_touch(c, stmt_list(c, s), tenant->buffer))
          use(tenant, start, area->time);
  }
}

static int64_t lowest_free(const Area *area, const Tenant *tenant) {
  int64_t offset = 0;
  for (bool has_moved = true; has_moved;) {
    has_moved = false;
    FOR_EACH (other, area->tenants) {
      if (other->offset < 0 || other->last < tenant->first || tenant->last < other->first) continue;
      if (other->offset + other->bytes <= offset || offset + tenant->bytes <= other->offset)
        continue;
      offset = other->offset + other->bytes;
      has_moved = true;
    }
  }
  return offset;
}

// The largest go first. Returns the size of the area.
static int64_t place_tenants(Area *area) {
  int64_t size = ALIGNMENT;
  FOR_RANGE (placed, area->tenants.count) {
    Tenant *largest = NULL;
    FOR_EACH (tenant, area->tenants)
      if (tenant->offset < 0 && (!largest || tenant->bytes > largest->bytes)) largest = tenant;
    EXPECT(area->c, largest);
    largest->offset = lowest_free(area, largest);
    size = integer_max(size, largest->offset + largest->bytes);
  }
  return size;
}

static StmtList give_address(Context *c, const Facts *facts, const Stmt *s, void *data) {
  (void)facts;
  const Area *area = data;
  if (!needs_place(s)) return stmt_list(c, s);
  const Tenant *tenant = map_get(&area->tenant_of, s->allocate.buffer);
  const Expr *address = expr_address(c, area->buffer, expr_index(c, tenant->offset));
  return stmt_list(c, stmt_allocate(c, tenant->buffer, address));
}

static StmtList plan_launch(Context *c, const Facts *facts, const Stmt *s, void *namer) {
  (void)facts;
  if (thread_axis(s) != 0) return stmt_list(c, s);
  Area area = {.c = c};
  survey(&area, s->loop.body);
  if (!area.tenants.count) return stmt_list(c, s);
  Buffer draft = {namer_fresh(c, namer, "shared"), DTYPE_UINT8, .scope = SCOPE_SHARED};
  draft.shape = LIST_OF(c, ExprList, expr_index(c, place_tenants(&area)));
  area.buffer = buffer_make(c, draft);
  StmtList body = stmt_list(c, stmt_allocate(c, area.buffer, NULL));
  APPEND(c, body, stmts_transform(c, NULL, s->loop.body, give_address, &area));
  return stmt_list(c, loop_with_body(c, s, body));
}

static const Kernel *plan_shared(const PassContext *context, const Kernel *kernel) {
  Context *c = context->c;
  if (!kernel->on_device) return kernel;
  Namer namer = kernel_namer(c, kernel);
  return kernel_with_body(c, kernel, stmts_transform(c, NULL, kernel->body, plan_launch, &namer));
}

const Pass pass_plan_shared = {
    .name = "plan-shared",
    .summary = "Places a launch's shared buffers in one area",
    .essential = true,
    .on_kernel = plan_shared,
};
