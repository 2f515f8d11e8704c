/* Settings are read afresh each time, so that a test can change one with setenv. */
#include "tests/emulator/support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/numbers.h"
#include "tests/emulator/calls.h"

const char *emu_setting(const char *name)
{
    char variable[64];
    snprintf(variable, sizeof variable, "TILEWRIGHT_EMULATOR_%s", name);
    const char *value = getenv(variable);
    return value && *value ? value : NULL;
}

void emu_setting_refuse(const char *name)
{
    fprintf(stderr, "emulator: TILEWRIGHT_EMULATOR_%s cannot be '%s'\n", name, emu_setting(name));
    abort();
}

int64_t emu_setting_number(const char *name, int64_t otherwise)
{
    const char *value = emu_setting(name);
    if (!value)
        return otherwise;
    char *end;
    int64_t number = strtoll(value, &end, 10);
    if (*end || number < 0)
        emu_setting_refuse(name);
    return number;
}

int emu_setting_primitives(const char *name)
{
    /* In the order of emu_primitive's bits. */
    static const char *const names[] = {"exchange", "copy",  "mma4", "mma8",  "mma16",   "stream",
                                        "prefetch", "packs", "load", "store", "barrier", "bits"};
    int set = 0;
    for (const char *at = emu_setting(name); at && *at; at += *at == ',') {
        size_t length = strcspn(at, ",");
        int bit = 0;
        while (strlen(names[bit]) != length || strncmp(at, names[bit], length) != 0)
            if (++bit == TW_COUNT(names))
                emu_setting_refuse(name);
        set |= 1 << bit;
        at += length;
    }
    return set;
}

void emu_log(const char *event, const char *name)
{
    const char *path = emu_setting("LOG");
    if (!path)
        return;
    FILE *file = fopen(path, "ae");
    if (!file)
        emu_setting_refuse("LOG");
    fprintf(file, "%s %s\n", event, name);
    fclose(file);
}

void *emu_needed(void *memory)
{
    if (!memory) {
        fputs("emulator: the host is out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *emu_reserve(size_t bytes)
{
    void *start = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return start == MAP_FAILED ? NULL : start;
}

void *emu_grow(void *items, int *capacity, int count, size_t size)
{
    if (items && count <= *capacity)
        return items;
    size_t old = (size_t)*capacity * size;
    *capacity = 2 * count + 1;
    char *grown = emu_needed(realloc(items, (size_t)*capacity * size));
    memset(grown + old, 0, (size_t)*capacity * size - old);
    return grown;
}
