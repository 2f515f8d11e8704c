/* Whole files. A file is written under another name and then renamed, so that a reader sees the
 * old contents or the new, and a failure leaves the old. */
#ifndef TW_BASE_FILE_H
#define TW_BASE_FILE_H

#include <limits.h>
#include <stdio.h>
#include <sys/types.h>

#include "base/text.h"

#define TW_DRAFT_PREFIX ".tilewright-"

/* A file in the making. Write to `stream` without checking: tw_draft_publish reports failures. */
typedef struct {
    FILE *stream;
    const char *path; /* borrowed */
    char temporary[PATH_MAX];
} tw_draft;

/* `mode` is as for open(). After success, call one of the next two. */
tw_status tw_draft_open(tw_draft *draft, const char *path, mode_t mode, tw_error *err);
tw_status tw_draft_publish(tw_draft *draft, tw_error *err);

/* Does nothing to a draft that is {0}, published or discarded. */
void tw_draft_discard(tw_draft *draft);

/* Publishes `size` bytes as `path`. */
tw_status tw_file_write(const char *path, const void *bytes, size_t size, mode_t mode,
                        tw_error *err);

/* Appends a file's bytes, and refuses more than `limit` of them. */
tw_status tw_file_read(const char *path, size_t limit, tw_text *text, tw_error *err);

/* The same for an open file, which `name` stands for in messages. */
tw_status tw_file_read_open(int file, const char *name, size_t limit, tw_text *text, tw_error *err);

/* Makes a folder and any missing parents. One that exists is left as it is. */
tw_status tw_folder_make(const char *path, mode_t mode, tw_error *err);

/* Writes folder/name; false if that is too long for a path. */
bool tw_path_join(char path[PATH_MAX], const char *folder, const char *name);

#endif
