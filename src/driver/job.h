// One compilation: its options, and its line to whoever asked for it.
#ifndef TENON_DRIVER_JOB_H
#define TENON_DRIVER_JOB_H

#include <stdatomic.h>

#include "driver/options.h"
#include "driver/schedule_file.h"
#include "lower/weights.h"
#include "target/target.h"
#include "tenon/compiler.h"

typedef struct Listener {
  TenonTextCallback *on_text;
  void *text_user;
  TenonNoteCallback *on_note;
  void *note_user;
  TenonProgressCallback *on_progress;
  void *progress_user;
  atomic_bool interrupted;
} Listener;

typedef struct Job {
  Context *c;
  const Options *options;
  const Target *target;
  const Listener *listener;
  const char *model;             // its path
  const char *text;              // its IR text, if that is not to be read from the path; or NULL
  struct Precedents *precedents; // as in PassContext
} Job;

void job_say(const Job *job, const char *text);
void job_note(const Job *job, const char *note);
// This is also where an interrupted job fails.
void job_progress(const Job *job, const char *stage, int done, int total);

// Reads the model as a module with a graph for its entry. `summary` is as for `import_model`.
const Module *job_load(const Job *job, ModelSummary *summary);

typedef struct TextFile {
  const char *path, *text;
} TextFile;

typedef LIST(TextFile) TextFileList;

// A model on its way through the passes.
typedef struct Passage {
  Progress progress;
  const ScheduleFile *schedules; // as in PassContext
  const Pins *pins;              // likewise
  const char *resumed_after;     // the heading of the dump that it was read from; or NULL

  // What has shaped it besides the options, for the artifact's record.
  TextFileList includes;
  const char *schedule_text; // or NULL
  StringList runs;           // each job_run's passes, as "a,b"
  DecisionList decisions;
} Passage;

// Loads the model, and the file of --schedule.
Passage job_start(const Job *job, ModelSummary *summary);
Passage job_run(const Job *job, Passage passage, PassList passes);

// Passes rely on those before them, so what would be our bug is more likely an edit of a dump that
// came too late. Runs `action`, and says so if it fails like that.
void job_blame_dump(const Job *job, Passage passage, void (*action)(Context *, void *), void *data);

typedef struct Lowered {
  const Module *module;
  Map definitions; // by its name, each kernel as it was before its trace was applied
  PassList done;
  DecisionList decisions; // all that were taken since the model was read
} Lowered;

// Runs the rest of the pipeline. `weights` is as in PassContext.
Lowered job_lower(const Job *job, Passage passage, Weights *weights);

// A model that is to be one entry of an artifact.
typedef struct EntryJob {
  const char *name; // NULL for a lone model
  Job job;
  Passage passage;
} EntryJob;

typedef LIST(EntryJob) EntryJobList;

// Starts each model with those of the job's options that concern it.
EntryJobList job_start_entries(const Job *job, const TenonEntrySource *sources, int count);
// Their options differ only in what concerns one model.
void job_compile(EntryJobList entries, const char *output);
// Writes the weights that the artifact would have if it were compiled from these models.
void job_repack(const Job *job, const char *artifact, const TenonEntrySource *models, int count,
                const char *output);
void job_inspect(const Job *job, bool values);

#endif
