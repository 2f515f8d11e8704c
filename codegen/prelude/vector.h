/* The primitives of vector type V, which is LANES elements of type E and SIZE bytes each. Masks
 * are constants, with one bit a lane; memory outside a mask is never touched. */
#define F(name) TW_JOIN(V, _##name)
#define BYTES (SIZE * LANES)
#define EACH_LANE _Pragma("GCC unroll 16") for (int l = 0; l < LANES; l++)
#if defined(__AVX2__) && BYTES >= 16 && BYTES <= TW_WIDEST
#define ON_X86 1
#else
#define ON_X86 0
#endif
#if defined(__aarch64__) && BYTES == 16
#define ON_NEON 1
#else
#define ON_NEON 0
#endif
#if SIZE == 8
#define BITS i64
#define X86(name) name "pd"
#define X86_BUILTIN(name) __builtin_ia32_##name##pd
#define X86_MOVE "vmovupd"
#define X86_SIGNS __builtin_ia32_cvtq2mask512
#define X86_WORD "q"
#define NEON(operand) "%" #operand ".2d"
#elif SIZE == 4
#define BITS i32
#define X86(name) name "ps"
#define X86_BUILTIN(name) __builtin_ia32_##name##ps
#define X86_MOVE "vmovups"
#define X86_SIGNS __builtin_ia32_cvtd2mask512
#define X86_WORD "d"
#define NEON(operand) "%" #operand ".4s"
#else
#define BITS signed char
#define X86_MOVE "vmovdqu8"
#endif

typedef E V __attribute__((vector_size(BYTES)));
typedef E F(anywhere) __attribute__((vector_size(BYTES), aligned(1), may_alias));
typedef BITS F(test) __attribute__((vector_size(BYTES)));

TW_INLINE V F(all)(E x)
{
#if LANES == 2
    return (V){x, x};
#elif LANES == 4
    return (V){x, x, x, x};
#elif LANES == 8
    return (V){x, x, x, x, x, x, x, x};
#else
    return (V){x, x, x, x, x, x, x, x, x, x, x, x, x, x, x, x};
#endif
}

/* gcc would load a vector or a constant again for each use. */
TW_INLINE V F(hold)(V v)
{
#if ON_X86
    __asm__ volatile("" : "+v"(v));
#endif
    return v;
}

#if ON_X86 && TW_WIDEST == 64
TW_INLINE V F(load)(const E *from, unsigned short mask)
{
    V v;
    __asm__(X86_MOVE " %1, %0%{%2%}%{z%}" : "=v"(v) : "m"(*(const F(anywhere) *)from), "Yk"(mask));
    return v;
}

TW_INLINE void F(store)(E *to, V v, unsigned short mask)
{
    __asm__(X86_MOVE " %1, %0%{%2%}" : "+m"(*(F(anywhere) *)to) : "v"(v), "Yk"(mask));
}
#elif ON_X86 && SIZE > 1
TW_INLINE F(test) F(lanes)(unsigned mask)
{
#if LANES == 2
    const F(test) bits = {1, 2};
#elif LANES == 4
    const F(test) bits = {1, 2, 4, 8};
#else
    const F(test) bits = {1, 2, 4, 8, 16, 32, 64, 128};
#endif
    return (F(test))((bits & (BITS)mask) != 0);
}

TW_INLINE V F(load)(const E *from, unsigned mask)
{
    V v;
    __asm__(X86("vmaskmov") " %1, %2, %0"
            : "=x"(v)
            : "m"(*(const F(anywhere) *)from), "x"(F(lanes)(mask)));
    return v;
}

TW_INLINE void F(store)(E *to, V v, unsigned mask)
{
    __asm__(X86("vmaskmov") " %1, %2, %0" : "+m"(*(F(anywhere) *)to) : "x"(v), "x"(F(lanes)(mask)));
}
#else
TW_INLINE V F(load)(const E *from, unsigned mask)
{
    V v = {0};
    EACH_LANE
    if (mask >> l & 1)
        v[l] = from[l];
    return v;
}

TW_INLINE void F(store)(E *to, V v, unsigned mask)
{
    EACH_LANE
    if (mask >> l & 1)
        to[l] = v[l];
}
#endif

typedef E F(half) __attribute__((vector_size(BYTES / 2), aligned(1), may_alias));

#if ON_X86 && BYTES >= 32
#if BYTES == 64
#define X86_HALF "f64x4"
#elif TW_WIDEST == 64
#define X86_HALF "f32x4"
#else
#define X86_HALF "f128"
#endif
TW_INLINE V F(halves)(const E *from)
{
    V v;
    __asm__("vbroadcast" X86_HALF " %1, %0" : "=v"(v) : "m"(*(const F(half) *)from));
    return v;
}

TW_INLINE V F(upper_half)(V lower, const E *from)
{
    V v;
    __asm__("vinsert" X86_HALF " $1, %1, %2, %0"
            : "=v"(v)
            : "m"(*(const F(half) *)from), "v"(lower));
    return v;
}
#undef X86_HALF
#else
TW_INLINE V F(upper_half)(V lower, const E *from)
{
    __builtin_memcpy((char *)&lower + BYTES / 2, from, BYTES / 2);
    return lower;
}

TW_INLINE V F(halves)(const E *from)
{
    V v = {0};
    __builtin_memcpy(&v, from, BYTES / 2);
    return F(upper_half)(v, from);
}
#endif

#if ON_X86 && SIZE > 1
TW_INLINE void F(stream_piece)(E *to, V v, unsigned mask, int alignment, int piece)
{
    union {
        V whole;
        tw_piece pieces[BYTES / 16];
    } split = {v};
    const unsigned all = (1U << 16 / SIZE) - 1;
    if (piece >= BYTES / 16 || !(mask = mask >> piece * 16 / SIZE & all))
        return;
    tw_piece part = split.pieces[piece];
    char *at = (char *)to + 16 * piece;
    if (mask == all && alignment >= 16) {
        tw_stream_piece(at, part);
        return;
    }
    if (mask & 1)
        tw_stream_word(at, part[0]);
    if (mask >> 4 / SIZE & 1)
        tw_stream_word(at + 4, part[1]);
    if (mask >> 8 / SIZE & 1)
        tw_stream_word(at + 8, part[2]);
    if (mask >> 12 / SIZE & 1)
        tw_stream_word(at + 12, part[3]);
}

TW_INLINE void F(stream)(E *to, V v, unsigned mask, int alignment)
{
    if (mask == (1U << LANES) - 1 && alignment >= BYTES) {
        __asm__ volatile("vmovntps %1, %0" : "=m"(*(F(anywhere) *)to) : "v"(v));
        return;
    }
    F(stream_piece)(to, v, mask, alignment, 0);
    F(stream_piece)(to, v, mask, alignment, 1);
    F(stream_piece)(to, v, mask, alignment, 2);
    F(stream_piece)(to, v, mask, alignment, 3);
}
#else
TW_INLINE void F(stream)(E *to, V v, unsigned mask, int alignment)
{
    (void)alignment;
    F(store)(to, v, mask);
}
#endif

#ifndef __clang__
TW_INLINE V F(shuffle)(V a, V b, F(test) picks)
{
#if ON_X86 && BYTES == 64
    /* gcc 12 takes some 512-bit shuffles, such as 0,1,3,4,4,5,6,7, for in-lane ones. */
    typedef TW_JOIN(TW_FLOAT_, SIZE) floats __attribute__((vector_size(BYTES)));
    return (V)TW_JOIN(X86_BUILTIN(vpermt2var), 512_mask)(picks, (floats)a, (floats)b, -1);
#else
    return __builtin_shuffle(a, b, picks);
#endif
}
#endif

/* Picks count modulo LANES. */
TW_INLINE V F(permute)(V a, F(test) picks)
{
    V v;
#if ON_X86 && BYTES >= 32 && (SIZE == 4 || (SIZE == 8 && TW_WIDEST == 64))
    __asm__(X86("vperm") " %1, %2, %0" : "=v"(v) : "vm"(a), "v"(picks));
#elif defined(__clang__)
    EACH_LANE
    v[l] = a[picks[l] & (LANES - 1)];
#else
    v = __builtin_shuffle(a, picks);
#endif
    return v;
}

/* gcc would compare vectors that are wider than a register one lane at a time. */
#if BYTES > TW_WIDEST
typedef E F(piece) __attribute__((vector_size(TW_WIDEST)));
#define COMPARE(sign)                                                                              \
    union {                                                                                        \
        V whole;                                                                                   \
        F(piece) pieces[BYTES / TW_WIDEST];                                                        \
    } x = {a}, y = {b};                                                                            \
    _Pragma("GCC unroll 8") for (int p = 0; p < BYTES / TW_WIDEST; p++) x.pieces[p] =              \
        (F(piece))(x.pieces[p] sign y.pieces[p]);                                                  \
    return (F(test))x.whole
#else
#define COMPARE(sign) return (F(test))(a sign b)
#endif

TW_INLINE F(test) F(test_all)(i64 truth)
{
    return (F(test)){0} - (BITS)truth;
}

TW_INLINE F(test) F(test_less)(V a, V b)
{
    COMPARE(<);
}

TW_INLINE F(test) F(test_at_most)(V a, V b)
{
    COMPARE(<=);
}

TW_INLINE F(test) F(test_equal)(V a, V b)
{
    COMPARE(==);
}

TW_INLINE V F(select)(F(test) test, V a, V b)
{
#if defined(__AVX512DQ__) && BYTES == 64 && IS_FLOAT && !defined(__clang__)
    /* gcc can make this the mask of the instruction that gives `a`. */
    return TW_JOIN(X86_BUILTIN(blendm), _512_mask)(b, a, X86_SIGNS(test));
#else
    return (V)((test & (F(test))a) | (~test & (F(test))b));
#endif
}

/* NaN propagates. x86 gives `b` if either is NaN, so only a NaN in `a` needs putting back. */
#if IS_FLOAT && ON_X86 && TW_WIDEST == 64
#define EXTREME(name, first, second)                                                               \
    unsigned short is_number;                                                                      \
    __asm__(X86("vcmpord") " %1, %1, %0" : "=Yk"(is_number) : "v"(a));                             \
    __asm__(X86("v" name) " %1, %0, %0%{%2%}" : "+v"(a) : "v"(b), "Yk"(is_number));                \
    return a
#elif IS_FLOAT && ON_X86
#define EXTREME(name, first, second)                                                               \
    V v;                                                                                           \
    __asm__(X86("v" name) " %2, %1, %0" : "=x"(v) : "x"(a), "x"(b));                               \
    return (V)((F(test))v | (F(test))(a != a))
#elif IS_FLOAT && ON_NEON
#define EXTREME(name, first, second)                                                               \
    __asm__("f" name " " NEON(0) ", " NEON(0) ", " NEON(1) : "+w"(a) : "w"(b));                    \
    return a
#elif ON_X86 && (SIZE == 4 || (SIZE == 8 && TW_WIDEST == 64))
#define EXTREME(name, first, second)                                                               \
    if ((E)-1 < 0)                                                                                 \
        __asm__("vp" name "s" X86_WORD " %2, %1, %0" : "=v"(a) : "v"(a), "v"(b));                  \
    else                                                                                           \
        __asm__("vp" name "u" X86_WORD " %2, %1, %0" : "=v"(a) : "v"(a), "v"(b));                  \
    return a
#else
#define EXTREME(name, first, second)                                                               \
    return F(select)(F(test_less)(first, second) | ~F(test_equal)(a, a), a, b)
#endif

TW_INLINE V F(min)(V a, V b)
{
    EXTREME("min", a, b);
}

TW_INLINE V F(max)(V a, V b)
{
    EXTREME("max", b, a);
}

TW_INLINE V F(abs)(V a)
{
#if IS_FLOAT
    return (V)((F(test))a & ~(F(test))F(all)(-0.0f));
#else
    return F(select)(F(test_less)(a, F(all)(0)), -a, a);
#endif
}

#if IS_FLOAT
/* gcc keeps accumulators in registers only with its builtins; clang lacks some of those. */
#if ON_X86 && defined(__clang__)
#define FUSED(x86, sign) __asm__(X86(#x86 "231") " %2, %1, %0" : "+v"(c) : "v"(a), "v"(b))
#elif ON_X86 && BYTES == 64
#define FUSED(x86, sign) c = TW_JOIN(X86_BUILTIN(x86), 512_mask)(a, b, c, -1, 4)
#elif ON_X86 && BYTES == 32
#define FUSED(x86, sign) c = TW_JOIN(X86_BUILTIN(x86), 256)(a, b, c)
#elif ON_X86
#define FUSED(x86, sign) c = X86_BUILTIN(x86)(a, b, c)
#elif ON_NEON && defined(__clang__)
#define FUSED(x86, sign)                                                                           \
    __asm__("fmla " NEON(0) ", " NEON(1) ", " NEON(2) : "+w"(c) : "w"(sign a), "w"(b))
#elif ON_NEON && SIZE == 8
#define FUSED(x86, sign) c = __builtin_aarch64_fmav2df(sign a, b, c)
#elif ON_NEON
#define FUSED(x86, sign) c = __builtin_aarch64_fmav4sf(sign a, b, c)
#elif defined(__FMA__) || defined(__aarch64__)
#define FUSED(x86, sign) EACH_LANE c[l] = TW_LIBM(fma, E)(sign a[l], b[l], c[l])
#else
#define FUSED(x86, sign) c = c sign a * b
#endif

TW_INLINE V F(fma)(V a, V b, V c)
{
    FUSED(vfmadd, +);
    return c;
}

TW_INLINE V F(fnma)(V a, V b, V c)
{
    FUSED(vfnmadd, -);
    return c;
}

#if ON_X86
#define UNARY(x86, neon, name) __asm__(x86 " %1, %0" : "=v"(a) : "v"(a))
#elif ON_NEON
#define UNARY(x86, neon, name) __asm__(neon " " NEON(0) ", " NEON(1) : "=w"(a) : "w"(a))
#else
#define UNARY(x86, neon, name) EACH_LANE a[l] = TW_LIBM(name, E)(a[l])
#endif
#if TW_WIDEST == 64
#define ROUNDING X86("vrndscale")
#else
#define ROUNDING X86("vround")
#endif

TW_INLINE V F(sqrt)(V a)
{
    UNARY(X86("vsqrt"), "fsqrt", sqrt);
    return a;
}

TW_INLINE V F(floor)(V a)
{
    UNARY(ROUNDING " $9,", "frintm", floor);
    return a;
}

TW_INLINE V F(ceil)(V a)
{
    UNARY(ROUNDING " $10,", "frintp", ceil);
    return a;
}

TW_INLINE V F(round)(V a)
{
    UNARY(ROUNDING " $8,", "frintn", rint);
    return a;
}
#endif

#undef E
#undef V
#undef SIZE
#undef LANES
#undef IS_FLOAT
#undef F
#undef BYTES
#undef EACH_LANE
#undef ON_X86
#undef ON_NEON
#undef BITS
#undef X86
#undef X86_BUILTIN
#undef X86_MOVE
#undef X86_SIGNS
#undef X86_WORD
#undef EXTREME
#undef NEON
#undef COMPARE
#undef FUSED
#undef UNARY
#undef ROUNDING
