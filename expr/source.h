/* A spec's text, the limits on it, and the way out of the front end when it has a mistake. */
#ifndef TW_EXPR_SOURCE_H
#define TW_EXPR_SOURCE_H

#include "expr/program.h"

enum {
    TW_MAX_NESTING = 64, /* of YAML, brackets, calls and definitions, each */
    TW_MAX_NAME_BYTES = 128,
    TW_MAX_NAMES = 16384,  /* distinct names in a spec */
    TW_MAX_ENTRIES = 1024, /* keys of a mapping; anchors; lines of a function */
    TW_MAX_SIZES = 256,
    TW_MAX_INDICES = 128,       /* in scope at one point */
    TW_MAX_DEPTH = 2000,        /* operations in a chain, through functions and temporaries */
    TW_MAX_OPERATIONS = 500000, /* in a kernel, and in one expression when written out */
    TW_MAX_STATEMENTS = 10000   /* in a kernel with its calls written out */
};

/* UTF-8 without a byte-order mark. */
struct tw_source {
    const char *file, *text;
    size_t length;
};

/* The parser and the checker own nothing but an arena, so they leave by a jump at a mistake. */
typedef struct {
    tw_arena *arena;
    const tw_source *source;
    tw_error *err;
    tw_status status;
    size_t caller; /* if not 0, the call or use that led to the text in hand */
    jmp_buf jump;
} tw_front;

/* Runs `work` under the arena's guard, and returns the status that it failed with, if any. */
tw_status tw_front_run(tw_front *front, void (*work)(void *context), void *context);

/* A mistake in the spec, at a byte of its text. */
_Noreturn void tw_front_fail(tw_front *front, size_t at, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* A mistake of the caller's, shown with the declaration that it goes against. */
_Noreturn void tw_front_refuse(tw_front *front, size_t at, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* A string in the arena, for building messages. */
const char *tw_front_format(tw_front *front, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Counted from 1. */
int tw_source_line(const tw_source *source, size_t offset);

static inline bool tw_utf8_continues(char byte)
{
    return ((unsigned char)byte & 0xc0) == 0x80;
}

#endif
