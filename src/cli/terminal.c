// The person at the terminal: notes, the line of progress, and Ctrl-C.
#include "cli/command.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"

void terminal_notes(StringList notes) {
  FOR_EACH (note, notes) fprintf(stderr, "tenon: note: %s\n", note);
}

bool terminal_is_interactive(void) {
  const char *kind = getenv("TERM");
  return isatty(STDERR_FILENO) && !(kind && string_equal(kind, "dumb"));
}

void terminal_show_progress(void *user, const char *stage, int done, int total) {
  (void)user;
  if (total)
    fprintf(stderr, ERASE_LINE "%.60s %d/%d", stage, done, total);
  else
    fprintf(stderr, ERASE_LINE "%.60s", stage);
}

void terminal_clear_progress(void) {
  if (terminal_is_interactive()) fputs(ERASE_LINE, stderr);
}

// A signal handler takes no argument of ours, so these are the command's only globals.
static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP};
static _Atomic(TenonCompiler *) busy_compiler;
static atomic_int caught_signal;

static void catch_signal(int number) {
  caught_signal = number;
  TenonCompiler *compiler = busy_compiler;
  if (compiler) tenon_compiler_interrupt(compiler);
}

// A signal that was ignored from the start, as under nohup, stays so. A second one is not put off.
static void handle_stop_signals(void (*handler)(int)) {
  FOR_RANGE (i, COUNT_OF(stop_signals)) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESETHAND | SA_RESTART}, old;
    sigaction(stop_signals[i], NULL, &old);
    if (old.sa_handler != SIG_IGN) sigaction(stop_signals[i], &action, NULL);
  }
}

void terminal_defer_signals(TenonCompiler *compiler) {
  busy_compiler = compiler;
  handle_stop_signals(catch_signal);
}

void terminal_resume_signals(void) {
  handle_stop_signals(SIG_DFL);
  busy_compiler = NULL;
  if (caught_signal) raise(caught_signal);
}

bool terminal_was_interrupted(void) { return caught_signal; }
