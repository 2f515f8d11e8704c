/* The probes behind runtime/roofline.c, which defines VECTOR_BYTES and CHAINS and compiles this
 * text like a kernel. A memory probe passes once over `count` vectors, a multiple of 16. */
#ifdef __clang__
#pragma clang fp contract(fast)
#else
#pragma GCC optimize("fp-contract=fast")
#endif

typedef float singles __attribute__((vector_size(VECTOR_BYTES)));
typedef double doubles __attribute__((vector_size(VECTOR_BYTES)));
typedef long long bits __attribute__((vector_size(VECTOR_BYTES)));

#define INLINE static inline __attribute__((always_inline))

#define EACH_CHAIN _Pragma("GCC unroll 32") for (int c = 0; c < CHAINS; c++)

/* `count` multiply-adds on each chain. */
#define MULTIPLY(vectors)                                                                          \
    void multiply_##vectors(vectors *data, long count)                                             \
    {                                                                                              \
        vectors chains[CHAINS], factor = data[CHAINS], term = data[CHAINS + 1];                    \
        EACH_CHAIN chains[c] = data[c];                                                            \
        for (long i = 0; i < count; i++)                                                           \
            EACH_CHAIN chains[c] = chains[c] * factor + term;                                      \
        EACH_CHAIN data[c] = chains[c];                                                            \
    }

MULTIPLY(singles)
MULTIPLY(doubles)

/* Volatile, so that no loop is dropped or turned into a library call. */
INLINE bits load(const bits *from)
{
    return *(const volatile bits *)from;
}

INLINE void store(bits *to, bits value, int streaming)
{
    if (!streaming) {
        *(volatile bits *)to = value;
        return;
    }
#if defined(__clang__)
    __builtin_nontemporal_store(value, to);
#elif defined(__AVX__)
    __asm__ volatile("vmovntdq %1, %0" : "=m"(*to) : "v"(value));
#else
    *(volatile bits *)to = value;
#endif
}

enum { READ, WRITE, COPY, UPDATE };

/* Several streams at once keep more misses in flight than one does. */
INLINE void pass(bits *data, long count, int traffic, int streams, int streaming)
{
    bits first = load(data);
    bits *to = traffic == COPY ? data + count / 2 : data;
    long length = (traffic == COPY ? count / 2 : count) / streams;
    for (long i = 0; i < length; i += 2) {
#pragma GCC unroll 8
        for (int step = 0; step < 2 * streams; step++) {
            long at = step / 2 * length + i + step % 2;
            bits value = traffic == WRITE ? first : load(data + at);
            if (traffic != READ)
                store(to + at, value, streaming);
        }
    }
}

INLINE void pass_as(bits *data, long count, int traffic, int variant)
{
    if (variant == 0)
        pass(data, count, traffic, 1, 0);
    else if (variant == 1)
        pass(data, count, traffic, 4, 0);
    else if (variant == 2)
        pass(data, count, traffic, 1, 1);
    else
        pass(data, count, traffic, 4, 1);
}

/* `traffic` is a tw_traffic. Variants 0 and 1 store plainly; 2 and 3 stream. */
void move(bits *data, long count, int traffic, int variant, long passes)
{
    for (long i = 0; i < passes; i++) {
        if (traffic == READ)
            pass_as(data, count, READ, variant);
        else if (traffic == WRITE)
            pass_as(data, count, WRITE, variant);
        else if (traffic == COPY)
            pass_as(data, count, COPY, variant);
        else
            pass_as(data, count, UPDATE, variant);
    }
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
}
