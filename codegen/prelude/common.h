/* What every generated file starts with. It includes no system header. */
typedef float f32;
typedef double f64;
typedef unsigned char u8;
typedef int i32;
typedef unsigned u32;
typedef long long i64;
typedef unsigned long long u64;

#define TW_INLINE static inline __attribute__((always_inline, unused))
#define TW_CALLED static __attribute__((noinline, unused))
#define TW_PASTE(a, b) a##b
#define TW_JOIN(a, b) TW_PASTE(a, b)
#define TW_FLOAT_4 f32
#define TW_FLOAT_8 f64
#define TW_LIBM_f32(name) __builtin_##name##f
#define TW_LIBM_f64(name) __builtin_##name
#define TW_LIBM(name, type) TW_JOIN(TW_LIBM_, type)(name)

#ifdef __clang__
#define TW_SHUFFLE(type, a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define TW_SHUFFLE(type, a, b, ...) type##_shuffle(a, b, (type##_test){__VA_ARGS__})
#endif

/* A shuffle whose picks rise by one from `from`. */
#ifdef __AVX512VL__
#define TW_SLIDE(type, a, b, from, ...)                                                            \
    __builtin_choose_expr(sizeof(type) < 16 || sizeof(type) > 64,                                  \
                          TW_SHUFFLE(type, a, b, from, __VA_ARGS__), __extension__({               \
                              type slid;                                                           \
                              __asm__("valignd %3, %1, %2, %0"                                     \
                                      : "=v"(slid)                                                 \
                                      : "v"(a), "v"(b), "i"(from * sizeof a[0] / 4));              \
                              slid;                                                                \
                          }))
#else
#define TW_SLIDE TW_SHUFFLE
#endif

#if defined(__AVX512F__)
#define TW_WIDEST 64
#elif defined(__AVX2__)
#define TW_WIDEST 32
#else
#define TW_WIDEST 16
#endif

TW_INLINE f64 tw_real(u64 bits)
{
    union {
        u64 bits;
        f64 real;
    } both = {bits};
    return both.real;
}

#ifdef __AVX2__
typedef u32 tw_word __attribute__((aligned(1), may_alias));
typedef u32 tw_piece __attribute__((vector_size(16), aligned(1), may_alias));
typedef u32 tw_widest __attribute__((vector_size(TW_WIDEST), aligned(1), may_alias));

TW_INLINE void tw_stream_word(void *to, u32 word)
{
    __asm__ volatile("movnti %1, %0" : "=m"(*(tw_word *)to) : "r"(word));
}

TW_INLINE void tw_stream_piece(void *to, tw_piece piece)
{
    __asm__ volatile("vmovntps %1, %0" : "=m"(*(tw_piece *)to) : "v"(piece));
}

/* The ends of a run stream too: a plain store to a line that is partly streamed is very slow. */
TW_CALLED void tw_stream_copy(void *destination, const void *source, i64 bytes)
{
    char *to = destination, *end = to + bytes;
    const char *from = source;
    for (; (u64)to % 16 && to < end; to += 4, from += 4)
        tw_stream_word(to, *(const tw_word *)from);
    for (; (u64)to % TW_WIDEST && to + 16 <= end; to += 16, from += 16)
        tw_stream_piece(to, *(const tw_piece *)from);
    for (; to + TW_WIDEST <= end; to += TW_WIDEST, from += TW_WIDEST)
        __asm__ volatile("vmovntps %1, %0"
                         : "=m"(*(tw_widest *)to)
                         : "v"(*(const tw_widest *)from));
    for (; to + 16 <= end; to += 16, from += 16)
        tw_stream_piece(to, *(const tw_piece *)from);
    for (; to < end; to += 4, from += 4)
        tw_stream_word(to, *(const tw_word *)from);
}

TW_INLINE void tw_fence(void)
{
    __asm__ volatile("sfence" ::: "memory");
}
#endif
