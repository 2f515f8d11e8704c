/* A command line described by a table. Bad usage ends the program with status 2. */
#ifndef COMMON_OPTIONS_H
#define COMMON_OPTIONS_H

#include <tilewright.h>

/* --NAME VALUE, which goes to the one of the three places that is set. What they hold beforehand is
 * the default. */
typedef struct {
    const char *name, *meaning;
    size_t *count;
    double *real;
    const char **path;
    double least, most; /* of a number */
} setting;

typedef struct {
    const char *operands;    /* as the usage line shows them */
    int least, most;         /* of the operands */
    const setting *settings; /* ends with an entry of no name */
} command;

/* Every command also has --device, --reference and --help. Returns the operands, which end with
 * NULL. */
char **read_command(int argc, char **argv, const command *wanted, tw_options *options);

#endif
