// The pass manager. A pipeline is rows of passes, and a module stands between two of them: its
// `after` names the last row that it has passed, whether that row ran or was skipped. A module only
// moves forward, and never skips an essential row, so it can be compiled onward from anywhere.
#ifndef TENON_PASS_MANAGER_H
#define TENON_PASS_MANAGER_H

#include "pass/pass.h"

typedef struct PassRow {
  const Pass *pass;
  const Pass *stage; // the sequence that it lies in
} PassRow;

typedef struct Pipeline {
  LIST(PassRow) rows;
  PassList passes; // all that have a name, each once: sequences and passes without a row too
  ConfigKeyList keys;
} Pipeline;

// pipeline.c

// Fails if the name of the pass, or of a key, is taken.
void pipeline_define(Context *c, Pipeline *pipeline, const Pass *pass);
void pipeline_define_key(Context *c, Pipeline *pipeline, const ConfigKey *key);
// Defines a sequence and its passes, and gives those the next rows.
void pipeline_add_stage(Context *c, Pipeline *pipeline, const Pass *stage);
// Gives a pass that is defined a row straight after the row, or the stage, of that name.
void pipeline_insert(Context *c, Pipeline *pipeline, const Pass *pass, const char *after);

// These fail for an unknown name, with a suggestion.
PassList pipeline_passes(Context *c, const Pipeline *pipeline, const char *names); // "a,b", or NULL
int pipeline_row(Context *c, const Pipeline *pipeline, const char *name); // a stage's is its last

// The name of its pass, with `.2` where that comes for the second time.
const char *pipeline_row_name(Context *c, const Pipeline *pipeline, int row);
// The first row of the pass from `begin` on, or -1.
int pipeline_next_row(const Pipeline *pipeline, const Pass *pass, int begin);
// The passes that it names, after the nearest essential one before it.
PassList pipeline_prerequisites(Context *c, const Pipeline *pipeline, const Pass *pass);

// manager.c

// A module on its way.
typedef struct Progress {
  const Module *module;
  PassList done; // the passes that it has been through
} Progress;

// For a module that was just read, every row up to its `after` counts as done.
Progress progress_start(Context *c, const Pipeline *pipeline, const Module *module);

// Refuses a module that was edited to hold what a pass that it has passed should have removed.
void progress_check(Context *c, const Pipeline *pipeline, const Module *module);

// Each of these is one run, for the instruments.

// Runs the rows that remain before `end`, where they are enabled or an enabled one needs them.
Progress manager_run_rows(const PassContext *context, const Pipeline *pipeline, Progress progress,
                          int end);
// Runs each pass whatever its level, after those that it needs; and of a sequence, what is enabled.
Progress manager_run_passes(const PassContext *context, const Pipeline *pipeline, Progress progress,
                            PassList passes);

#endif
