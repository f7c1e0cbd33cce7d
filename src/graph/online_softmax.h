// The part of `choose-algorithms` that picks attention's second definition.
#ifndef TENON_GRAPH_ONLINE_SOFTMAX_H
#define TENON_GRAPH_ONLINE_SOFTMAX_H

#include "pass/pass.h"

Rewriter online_softmax_rewriter(const PassContext *context);

#endif
