/* Small integer helpers, a clock and a seeded generator. */
#ifndef TW_BASE_NUMBERS_H
#define TW_BASE_NUMBERS_H

#include <stdint.h>
#include <time.h>

#define TW_COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

static inline int64_t tw_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t tw_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t tw_divide_up(int64_t a, int64_t b)
{
    return (a + b - 1) / b;
}

/* For any `a`, and a positive `b`. */
static inline int64_t tw_divide_down(int64_t a, int64_t b)
{
    return a / b - (a % b < 0);
}

static inline int64_t tw_round_up(int64_t a, int64_t multiple)
{
    return tw_divide_up(a, multiple) * multiple;
}

static inline int64_t tw_common_divisor(int64_t a, int64_t b)
{
    return b ? tw_common_divisor(b, a % b) : a < 0 ? -a : a;
}

static inline double tw_clock_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* SplitMix64: any `*state` is a good seed. */
static inline uint64_t tw_random_next(uint64_t *state)
{
    uint64_t z = *state += 0x9e3779b97f4a7c15U;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9U;
    z = (z ^ z >> 27) * 0x94d049bb133111ebU;
    return z ^ z >> 31;
}

static inline int64_t tw_random_below(uint64_t *state, int64_t limit)
{
    return (int64_t)(tw_random_next(state) % (uint64_t)limit);
}

/* Uniform in [0, 1). */
static inline double tw_random_unit(uint64_t *state)
{
    return (double)(tw_random_next(state) >> 11) * 0x1p-53;
}

#endif
