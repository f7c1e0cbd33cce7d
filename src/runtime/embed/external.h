// How generated code calls an external function. This file and packed.h are pasted after context.h
// in the files of a model that has any.
#ifndef TENON_RUNTIME_EMBED_EXTERNAL_H
#define TENON_RUNTIME_EMBED_EXTERNAL_H

#include <string.h>

#include "runtime/embed/context.h"
#include "runtime/embed/packed.h"

// Puts `text` before the context's error, whose end is cut off if need be, and returns 1.
TENON_HELPER int32_t tenon_fail_after(TenonContext *context, const char *text) {
  tenon_reserve_error(context, strlen(text) + strlen(context->error) + 1);
  const size_t room = context->error_capacity - 1;
  const size_t length = strlen(text) < room ? strlen(text) : room;
  const size_t kept =
      strlen(context->error) < room - length ? strlen(context->error) : room - length;
  memmove(context->error + length, context->error, kept);
  memcpy(context->error, text, length);
  context->error[length + kept] = '\0';
  return 1;
}

// A failure sets `failed` and the error, to which the host function adds the node's name.
TENON_HELPER void tenon_call_external(TenonContext *context, const char *name,
                                      const TenonArgument *arguments, int32_t count) {
  const TenonCallee *callee = context->lookup ? context->lookup(context->host, name) : NULL;
  TenonArgument result = {TENON_VALUE_NONE, 0, {0}};
  if (callee) context->error_kind = callee->call(callee->self, arguments, count, &result);
  if (callee && !context->error_kind) return;
  const int has_message = result.code == TENON_VALUE_STRING && result.as.pointer;
  context->failed = 1;
  context->error[0] = '\0';
  if (has_message) tenon_fail_after(context, (const char *)result.as.pointer);
  tenon_fail_after(context, !callee       ? "' is missing; provide it before the run"
                            : has_message ? "' failed: "
                                          : "' failed");
  tenon_fail_after(context, name);
  tenon_fail_after(context, "the external function '");
}

#endif
