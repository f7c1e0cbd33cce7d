// An extent that depends on axes or floats of the run is a long expression, which every later shape
// would repeat and every pass would try to simplify. So the run works it out once, and reads it
// back as a symbol. The call keeps those symbols, and gives the same types whenever it is defined
// again.
//
//   sizes = tensor(elements=[select(a % 3 == 0, ...), ...])
//   p, q = read_sizes(sizes)
//   y: float32[p, q] = Squeeze(x, axes, named=expressions(p, q))
#include "ops/naming.h"

#include "ir/builder.h"

// A model cannot give symbols, so whatever it puts in the attribute has no effect.
ExprList sizes_as_named(Definition *d, ExprList sizes) {
  const Attribute *named = call_attribute(d, "named");
  if (d->op->def || !named || named->expressions.count < sizes.count) return sizes;
  sizes = LIST_COPY(d->c, sizes);
  FOR_RANGE (i, sizes.count)
    if (!expr_is_constant(named->expressions.items[i]))
      sizes.items[i] = named->expressions.items[i];
  return sizes;
}

// The sizes mean something only where the requirements so far hold.
static void check_requirements(Definition *d) {
  FOR_EACH (requirement, d->requirements) {
    Message message = builder_naming_node(d->builder, d->call, requirement.message);
    builder_add(d->builder, (Binding){BINDING_CHECK, .site = {.origins = d->origins},
                                      .check = {requirement.condition, message}});
  }
  d->requirements = (RequirementList){0};
}

static ExprList read_back(Definition *d, ExprList sizes) {
  Builder *b = d->builder;
  Site site = {.origins = d->origins};
  check_requirements(d);
  const Value *vector =
      builder_sizes(b, format(d->c, "%s_size", d->call->results.items[0]->name), sizes, site);
  Binding read = builder_draft_read(b, vector, vector->name, (NameList){0});
  read.site = site;
  builder_add(b, read);
  call_take_symbols(d);
  return symbols_variables(d->c, read.read.symbols);
}

ExprList call_name_sizes(Definition *d, ExprList sizes) {
  Context *c = d->c;
  // A result that has its type already must keep it.
  if (call_has(d, "named") || !d->builder || d->call->results.items[0]->type)
    return sizes_as_named(d, sizes);
  ExprList involved = {0}, named = {0};
  FOR_EACH (size, sizes)
    if (size->size > LONGEST_READ_SIZE && size_is_from_data(d, size))
      PUSH_UNIQUE(c, involved, size);
  if (!involved.count) return sizes;
  ExprList symbols = read_back(d, involved);
  FOR_EACH (size, sizes)
    PUSH(c, named,
         CONTAINS(involved, size) ? symbols.items[INDEX_OF(involved, size)] : expr_index(c, 0));
  Attribute attribute = {name_of(c, "named"), ATTRIBUTE_EXPRESSIONS, .expressions = named};
  PUSH(c, d->attributes, attribute);
  d->call->call.attributes = LIST_COPY(c, d->call->call.attributes);
  PUSH(c, d->call->call.attributes, attribute);
  return sizes_as_named(d, sizes);
}

ExprList call_name_shape(Definition *d, ExprList shape) {
  ExprList named = call_name_sizes(d, shape);
  FOR_RANGE (axis, shape.count)
    if (named.items[axis] != shape.items[axis])
      require(d, quote(d->c, "_1 >= 0", named.items[axis]), "the result has the size {}",
              named.items[axis]);
  return named;
}
