/* Operations across the lanes of a vector, where the constant `mask` has a bit. `at` is a vector of
 * i32 or i64. The functions' sizes and counts are constants too. */
#define TW_LANES(at) ((int)(sizeof(at) / sizeof(at)[0]))
#define TW_LANES_OF(at, mask)                                                                      \
    _Pragma("GCC unroll 16") for (int l = 0; l < TW_LANES(at); l++) if (mask >> l & 1)

#ifdef __AVX2__
#define TW_AS(type, bytes, from)                                                                   \
    (*(type __attribute__((vector_size(bytes), aligned(1), may_alias)) *)(from))
#endif

/* A bit for each lane of a condition. */
#define TW_BITS(test) tw_bits(&(test), sizeof(test)[0], TW_LANES(test))
TW_INLINE unsigned tw_bits(const void *test, int size, int lanes)
{
    const signed char *at = test;
#ifdef __AVX512DQ__
    if (size == 4 && lanes == 16)
        return __builtin_ia32_cvtd2mask512(TW_AS(i32, 64, at));
    if (size == 8 && lanes >= 8)
        return __builtin_ia32_cvtq2mask512(TW_AS(i64, 64, at)) |
               (lanes > 8 ? __builtin_ia32_cvtq2mask512(TW_AS(i64, 64, at + 64)) << 8 : 0);
#endif
#ifdef __AVX2__
    if (size == 4 && lanes == 8)
        return __builtin_ia32_movmskps256(TW_AS(f32, 32, at));
    if (size == 4 && lanes == 4)
        return __builtin_ia32_movmskps(TW_AS(f32, 16, at));
    if (size == 8 && (lanes == 4 || lanes == 8))
        return __builtin_ia32_movmskpd256(TW_AS(f64, 32, at)) |
               (lanes > 4 ? __builtin_ia32_movmskpd256(TW_AS(f64, 32, at + 32)) << 4 : 0);
#endif
    unsigned bits = 0;
    _Pragma("GCC unroll 16") for (int l = 0; l < lanes; l++) bits |= (at[l * size] & 1U) << l;
    return bits;
}

/* False if no one instruction does it. Offsets are i32, and elements `size` bytes long. */
TW_INLINE int tw_gather(void *found, const void *from, const void *at, int size, int lanes,
                        unsigned short mask)
{
#ifdef __AVX512F__
#define TW_GATHER_BY(name, each, count)                                                            \
    if (size == each && lanes == count) {                                                          \
        i32 __attribute__((vector_size(each * count))) v = {0};                                    \
        __asm__(name " (%2,%3," #each "), %0%{%1%}"                                                \
                : "+&v"(v), "+Yk"(mask)                                                            \
                : "r"(from), "v"(TW_AS(i32, 4 * count, at)));                                      \
        __builtin_memcpy(found, &v, sizeof v);                                                     \
        return 1;                                                                                  \
    }
    TW_GATHER_BY("vpgatherdd", 4, 16)
    TW_GATHER_BY("vpgatherdd", 4, 8)
    TW_GATHER_BY("vpgatherdq", 8, 8)
#endif
    return 0;
}

#define TW_GATHER(V, from, at, mask)                                                               \
    __extension__({                                                                                \
        V found = {0};                                                                             \
        if (sizeof at[0] != 4 ||                                                                   \
            !tw_gather(&found, from, &at, sizeof found[0], TW_LANES(at), mask))                    \
            TW_LANES_OF(at, mask) found[l] = (from)[at[l]];                                        \
        found;                                                                                     \
    })

/* A gather in which a lane whose offset is not between `low` and `high` reads at `low`. */
#define TW_GATHER_WITHIN(V, from, at, mask, low, high)                                             \
    __extension__({                                                                                \
        __typeof__(at) within = ((at - (low)) & (at >= (low)) & (at < high)) + (low);              \
        TW_GATHER(V, from, within, mask);                                                          \
    })

/* Likewise; but first it loads two vectors around where the middle of `guide` points, and picks
 * from those if they have all that is wanted. */
#ifdef __clang__
#define TW_NEARBY(V, from, at, guide, mask, low, high)                                             \
    TW_GATHER_WITHIN(V, from, at, mask, low, high)
#else
#define TW_NEARBY(V, from, at, guide, mask, low, high)                                             \
    __extension__({                                                                                \
        const i32 lanes = TW_LANES(at);                                                            \
        i32 start = guide[(32 + __builtin_ctz(mask) - __builtin_clz(mask)) / 2] - lanes;           \
        start = start < (low) ? (low) : start > high - 2 * lanes ? high - 2 * lanes : start;       \
        __typeof__(at) picks = at - start, misses = (picks & -2 * lanes) != 0;                     \
        V near = V##_shuffle(*(const V##_anywhere *)(from + start),                                \
                             *(const V##_anywhere *)(from + start + lanes),                        \
                             __builtin_convertvector(picks, V##_test));                            \
        if (__builtin_expect(TW_BITS(misses) & mask, 0))                                           \
            near = TW_GATHER_WITHIN(V, from, at, mask, low, high);                                 \
        near;                                                                                      \
    })
#endif

/* `live` has a bit for each lane that writes. If only some do, a test for each would often be
 * mispredicted. */
#define TW_SCATTER(to, at, sign, values, mask, live)                                               \
    do {                                                                                           \
        unsigned left = (live) & (mask);                                                           \
        __typeof__(to) base = to;                                                                  \
        __asm__("" : "+r"(base)); /* or gcc would add its parts for each lane */                   \
        if (left == (mask)) {                                                                      \
            TW_LANES_OF(at, mask) base[at[l]] sign values[l];                                      \
        } else if (left) {                                                                         \
            __typeof__(at) places = at;                                                            \
            __typeof__(values) terms = values;                                                     \
            for (; left; left &= left - 1)                                                         \
                base[places[__builtin_ctz(left)]] sign terms[__builtin_ctz(left)];                 \
        }                                                                                          \
    } while (0)

#define TW_GREATEST(at, mask)                                                                      \
    __extension__({                                                                                \
        i64 most = 0;                                                                              \
        TW_LANES_OF(at, mask) most = at[l] > most ? at[l] : most;                                  \
        most;                                                                                      \
    })

#define TW_REMAINDER(a, b, mask)                                                                   \
    __extension__({                                                                                \
        __typeof__(a) rest = a;                                                                    \
        TW_LANES_OF(a, mask) rest[l] = __builtin_fmod(a[l], b[l]);                                 \
        rest;                                                                                      \
    })
