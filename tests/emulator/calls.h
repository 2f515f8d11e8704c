/* What a compiled kernel and the emulator know of each other. Both C and C++ read this. */
#ifndef TESTS_EMULATOR_CALLS_H
#define TESTS_EMULATOR_CALLS_H

enum { EMU_MAX_PARAMETERS = 4095 };

/* What a test can break or refuse. Each mma equals its depth. */
typedef enum {
    EMU_EXCHANGE_BIT = 1,
    EMU_COPY_BIT = 2,
    EMU_STREAM_BIT = 32,
    EMU_PREFETCH_BIT = 64,
    EMU_PACKS_BIT = 128,
    EMU_LOAD_BIT = 256,
    EMU_STORE_BIT = 512,
    EMU_BARRIER_BIT = 1024,
    EMU_BITS_BIT =
        2048 /* in the depth of an mma, it makes each term the common bits of two words */
} emu_primitive;

typedef enum {
    EMU_LOAD,
    EMU_STORE,
    EMU_STREAM,
    EMU_LOAD_SHARED,
    EMU_STORE_SHARED,
    EMU_ACCESS_COUNT
} emu_access;

/* A module has one, named emu_runtime, which is filled in when it is loaded. Sizes are in bytes. */
typedef struct {
    int (*thread)(void);
    int (*block)(void);
    char *(*shared)(void);
    void (*access)(emu_access access, const void *at, void *values, int size, int element,
                   int line);
    void (*copy)(void *to, const void *from, int size, int element, int line);
    char *(*atomic)(const void *at, int size, int line); /* the element's bytes; may be NULL */
    void (*prefetch)(const void *at);
    void (*commit)(void);
    void (*wait)(int pending, int line);
    void (*barrier)(int line);
    void (*exchange)(void *value, int size, int distance, int line);
    void (*mma)(double *c, const double *a, const double *b, int depth, int line);
    void (*undefined)(const char *what, int line);
    long long fused; /* multiply-adds so far, which take time */
} emu_calls;

/* A module has one for each kernel NAME, named emu_kernel_NAME. */
typedef struct {
    void (*run)(void *const *parameters);
    int parameter_count;
    const char *is_written; /* for each parameter: it does not point to const */
    int most_threads;
} emu_kernel;

#endif
