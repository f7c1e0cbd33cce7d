// A program may define names that Tenon uses inside. They neither clash nor get called.
#include <stdlib.h>

void fail(void) { abort(); }
void format(void) { abort(); }
void join(void) { abort(); }
void attempt(void) { abort(); }
