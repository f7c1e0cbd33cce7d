// How Tenon's functions say that they failed. They never exit, abort or print.
#ifndef TENON_STATUS_H
#define TENON_STATUS_H

#define TENON_API __attribute__((visibility("default")))

typedef enum {
  TENON_OK = 0,
  TENON_ERROR_INVALID,     // the input is wrong, or something that the job needs is missing
  TENON_ERROR_UNSUPPORTED, // the input is right, but Tenon or this machine cannot handle it
  TENON_ERROR_INTERNAL,    // a bug in Tenon
} TenonStatus;

#endif
