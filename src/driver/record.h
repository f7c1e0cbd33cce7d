// What an artifact keeps of how it was compiled: enough to take another model to the same C, on
// any machine. It is text in a section of its own, so reading it runs nothing.
#ifndef TENON_DRIVER_RECORD_H
#define TENON_DRIVER_RECORD_H

#include "driver/fingerprint.h"
#include "driver/job.h"

#define RECORD_SECTION ".tenon.record"

typedef struct RecordedEntry {
  const char *name;     // NULL for a lone model
  const char *schedule; // the text of its file, or NULL
  StringList runs;      // as in Passage
} RecordedEntry;

typedef struct Record {
  const char *version; // of Tenon
  const Target *target;
  const char *device; // the target as it was spelled, if it has one
  OptionList options; // those that shape the kernels
  TextFileList includes;
  LIST(RecordedEntry) entries;
  StringList user_passes; // those that ran; only their names can be kept
  DecisionList decisions;
  Fingerprint fingerprint;
  bool weights_inside;
} Record;

// What is known before the entries are lowered; and what each lowering adds.
Record record_start(Context *c, EntryJobList entries);
void record_add(Context *c, Record *record, const Lowered *lowered);

const char *record_text(Context *c, const Record *record);
// Of a shared or a static library.
Record record_read(Context *c, const char *artifact);

#endif
