/* The program ends at its first failure, so nothing has to be unwound. */
#ifndef CCSD_FAIL_H
#define CCSD_FAIL_H

#include <stddef.h>

/* Prints the message and exits with status 1. */
__attribute__((format(printf, 1, 2))) _Noreturn void fail(const char *format, ...);

/* The caller frees them. */
double *zeros(size_t count);

/* Makes room for one more after `count` items, in an array that only this function has allocated,
 * or NULL. */
void *with_room(void *items, size_t count, size_t item_size);

/* Terminated. The caller frees it. */
char *copy_of(const char *text, size_t length);

#endif
