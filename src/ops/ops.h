// The table of operators. They carry ONNX's names, arguments and attributes, with a row for each
// opset at which the meaning changed. Attributes have ONNX's values (Cast's `to` is its number for
// the type), and one that is a tensor, as ConstantOfShape's `value`, is a list of typed constants.
//
// One row is not ONNX's. It makes data of a value that is known as expressions over the symbols:
//
//   y = tensor(dtype="int64", shape=[2], elements=[int64(batch), int64(384)])
#ifndef TENON_OPS_OPS_H
#define TENON_OPS_OPS_H

#include "ir/operator.h"

// The newest opset that the rows have been checked against.
enum { OPS_NEWEST_OPSET = 29 };

// Sets `c->operators`.
void ops_install(Context *c);

// Every built-in row. Those of one operator are adjacent, oldest first.
OperatorList ops_rows(Context *c);

// The same by subject. Each table ends with an empty row.
typedef struct Subject {
  const char *title;
  const Operator *rows;
} Subject;

typedef LIST(Subject) SubjectList;
SubjectList ops_subjects(Context *c);

// ONNX's numbers for element types, from 1: the name, or NULL; and the IR's type, if it has one.
const char *ops_type_name(int64_t number);
bool ops_numbered_type(int64_t number, DType *type);

typedef struct Mismatch {
  ErrorKind kind;
  const char *text; // "Relu has no attribute 'alpha'; it takes none"
} Mismatch;

typedef LIST(Mismatch) MismatchList;

// Every way in which a call departs from the row's signature that shows without types.
// `argument_count` goes through the last argument that is given.
MismatchList ops_check_call(Context *c, const Operator *op, int argument_count,
                            NameList attributes);

// Adds a Cast, if `value` is of another type, with the origins of the binding that is the `reason`.
const Value *ops_add_cast(struct Builder *b, const Binding *reason, const Value *value, DType type);

#endif
