// Holds calls to their signatures.
#include "ops/signature.h"

#include "ir/spell.h"

static const char *list_names(Context *c, FormalList formals) {
  StringList names = {0};
  FOR_EACH (formal, formals) PUSH(c, names, formal.name);
  return names.count ? join(c, names, ", ") : "none";
}

static void check_count(Context *c, const Operator *op, int count, MismatchList *found) {
  const Formals *signature = signature_read(c, op);
  int least = 0, most = signature->arguments.count;
  FOR_EACH (formal, signature->arguments) least += formal.required;
  if (count >= least && (count <= most || signature->variadic)) return;
  const char *accepted = signature->variadic ? format(c, "at least %d", least)
                         : least == most     ? format(c, "%d", least)
                                             : format(c, "%d to %d", least, most);
  const char *text = format(c, "%s is given %d input%s; it takes %s (%s)", op->name, count,
                            count == 1 ? "" : "s", accepted, list_names(c, signature->arguments));
  PUSH(c, *found, (Mismatch){ERROR_INVALID, text});
}

MismatchList ops_check_call(Context *c, const Operator *op, int argument_count,
                            NameList attributes) {
  FormalList formals = signature_read(c, op)->attributes;
  MismatchList found = {0};
  check_count(c, op, argument_count, &found);
  FOR_EACH (name, attributes) {
    if (formal_find(formals, name) >= 0) continue;
    const char *text =
        format(c, "%s has no attribute '%s'; it takes %s", op->name, name, list_names(c, formals));
    PUSH(c, found, (Mismatch){ERROR_UNSUPPORTED, text});
  }
  FOR_EACH (formal, formals) {
    if (!formal.required || CONTAINS(attributes, formal.name)) continue;
    const char *text = format(c, "%s needs the attribute '%s'", op->name, formal.name);
    PUSH(c, found, (Mismatch){ERROR_INVALID, text});
  }
  return found;
}

void signature_check_type(Context *c, const char *what, DType type) {
  if (type == DTYPE_INDEX || (dtype_class(type) == CLASS_HANDLE && type != DTYPE_STRING))
    fail(c, ERROR_UNSUPPORTED, "'%s' is %s, which operators do not compute with", what,
         dtype_name(type));
}

bool signature_names_type(const char *attribute) {
  static const char *const names[] = {"to", "dtype", "output_dtype", "output_type",
                                      "output_datatype"};
  FOR_RANGE (i, COUNT_OF(names))
    if (string_equal(attribute, names[i])) return true;
  return false;
}

static void check_argument(Context *c, const Operator *op, ValueList arguments, int i) {
  const Formals *signature = signature_read(c, op);
  Formal formal = signature->arguments.items[signature->variadic ? 0 : i];
  if (!arguments.items[i]) {
    if (formal.required) fail(c, ERROR_INVALID, "the input '%s' may not be left out", formal.name);
    return;
  }
  const Type *type = arguments.items[i]->type;
  if (type->kind != TYPE_TENSOR)
    fail(c, ERROR_UNSUPPORTED, "'%s' is not a tensor; only tensors are supported", formal.name);
  if (type->contents && formal.family->classes & FAMILY_OBJECTS) return;
  if (type->element == DTYPE_OBJECT)
    fail(c, ERROR_INVALID, "'%s' is %s; it must be a tensor", formal.name, type_spell(c, type));
  signature_check_type(c, formal.name, type->element);
  const char *actual = dtype_name(type->element);
  if (!(formal.family->classes >> dtype_class(type->element) & 1))
    fail(c, ERROR_INVALID, "'%s' is %s; it must be %s", formal.name, actual,
         formal.family->description);
  if (!formal_takes_any(formal) && dtype_is_integer(type->element) && dtype_is_tiny(type->element))
    fail(c, ERROR_INVALID, "'%s' is %s; cast it to an integer of 8 bits or more", formal.name,
         actual);
  const Value *model = arguments.items[formal.same_as];
  DType expected = model ? model->type->element : type->element;
  if (type->element == expected) return;
  if (signature->variadic)
    fail(c, ERROR_INVALID, "input %d is %s; it must be %s, like the first", i, actual,
         dtype_name(expected));
  fail(c, ERROR_INVALID, "'%s' is %s; it must be %s, like '%s'", formal.name, actual,
       dtype_name(expected), signature->arguments.items[formal.same_as].name);
}

// Text cannot tell `2` from `2.0`, or one empty list from another.
static Attribute convert(Context *c, Attribute given, AttributeKind kind) {
  Attribute converted = {.name = given.name, .kind = kind, .integers = {0}};
  bool are_lists = given.kind >= ATTRIBUTE_INTEGERS && kind >= ATTRIBUTE_INTEGERS;
  if (given.kind == kind) return given;
  // By hand, ONNX's number for a type may be the type's name.
  bool names_type = given.kind == ATTRIBUTE_STRING && kind == ATTRIBUTE_INTEGER &&
                    signature_names_type(given.name);
  for (converted.integer = 1; names_type && ops_type_name(converted.integer); converted.integer++)
    if (string_equal(ops_type_name(converted.integer), given.string)) return converted;
  converted.integer = 0;
  if (given.kind == ATTRIBUTE_INTEGER && kind == ATTRIBUTE_REAL)
    converted.real = (double)given.integer;
  else if (given.kind == ATTRIBUTE_INTEGERS && kind == ATTRIBUTE_REALS)
    FOR_EACH (integer, given.integers) PUSH(c, converted.reals, (double)integer);
  else if (!are_lists || given.integers.count)
    fail(c, ERROR_INVALID, "the attribute '%s' is %s; it must be %s", given.name,
         signature_describe(given.kind), signature_describe(kind));
  return converted;
}

Attribute signature_fit(Context *c, Formal formal, Attribute given) {
  if (formal.any_kind) return given;
  given = convert(c, given, formal.kind);
  bool accepted = !formal.choices.count;
  FOR_EACH (choice, formal.choices) accepted |= string_equal(choice, given.string);
  if (!accepted)
    fail(c, ERROR_INVALID, "the attribute '%s' is %s; it must be one of %s", given.name,
         spell_string(c, given.string), join(c, formal.choices, ", "));
  return given;
}

AttributeList signature_bind(Context *c, const Binding *call) {
  const Formals *signature = signature_read(c, call->call.op);
  int count = call->arguments.count;
  while (count && !call->arguments.items[count - 1]) count--;
  NameList names = {0};
  FOR_EACH (attribute, call->call.attributes) PUSH(c, names, attribute.name);
  MismatchList mismatches = ops_check_call(c, call->call.op, count, names);
  if (mismatches.count) fail(c, mismatches.items[0].kind, "%s", mismatches.items[0].text);
  FOR_RANGE (i, count) check_argument(c, call->call.op, call->arguments, i);

  AttributeList bound = {0};
  FOR_EACH (formal, signature->attributes) {
    int given = INDEX_OF(names, formal.name);
    if (given >= 0)
      PUSH(c, bound, signature_fit(c, formal, call->call.attributes.items[given]));
    else if (formal.fallback)
      PUSH(c, bound, *formal.fallback);
  }
  return bound;
}
