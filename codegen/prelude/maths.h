/* The library's functions of V, a vector of floats as in vector.h. An element's result depends
 * on nothing but its value: not on its lane, its neighbours or the width of V. */
#define F(name) TW_JOIN(V, _##name)
#define WIDE (TW_WIDEST / SIZE)
#define UNROLLED _Pragma("GCC unroll 16")

typedef E F(widest) __attribute__((vector_size(TW_WIDEST)));

/* Lanes outside the mask hold anything, which could send the library down its slow path. */
TW_INLINE V F(tame)(V a, unsigned mask)
{
    static const __typeof__(((F(test)){0})[0]) bits[] = {
        1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768};
    if (mask == (1U << LANES) - 1)
        return a;
    F(test) used;
    __builtin_memcpy(&used, bits, sizeof used);
    return F(select)((F(test))((used & (int)mask) != 0), a, F(all)(0.5f));
}

TW_INLINE F(widest) F(call)(void *function, int arity, F(widest) a, F(widest) b)
{
    typedef F(widest) unary(F(widest)), binary(F(widest), F(widest));
    return arity == 1 ? ((unary *)function)(a) : ((binary *)function)(a, b);
}

#if LANES < WIDE
/* Spelt out, since compilers make one shuffle of a list but not of a loop. */
#define TWO(a, l) a[(l) % LANES], a[((l) + 1) % LANES]
#define FOUR(a, l) TWO(a, l), TWO(a, (l) + 2)
#define EIGHT(a, l) FOUR(a, l), FOUR(a, (l) + 4)
TW_INLINE F(widest) F(repeat)(V a)
{
#if WIDE == 4
    return (F(widest)){FOUR(a, 0)};
#elif WIDE == 8
    return (F(widest)){EIGHT(a, 0)};
#else
    return (F(widest)){EIGHT(a, 0), EIGHT(a, 8)};
#endif
}
#undef TWO
#undef FOUR
#undef EIGHT
#endif

TW_INLINE V F(by_vectors)(void *function, int arity, V a, V b)
{
    union {
        V whole;
        F(widest) pieces[(LANES + WIDE - 1) / WIDE];
    } x = {a}, y = {b};
#if LANES < WIDE
    x.pieces[0] = F(repeat)(a);
    y.pieces[0] = F(repeat)(b);
#endif
    UNROLLED
    for (int p = 0; p * WIDE < LANES; p++)
        x.pieces[p] = F(call)(function, arity, x.pieces[p], y.pieces[p]);
    return x.whole;
}

TW_CALLED V F(by_lanes)(void *function, int arity, V a, V b)
{
    for (int l = 0; l < LANES; l++)
        a[l] = arity == 1 ? ((E(*)(E))function)(a[l]) : ((E(*)(E, E))function)(a[l], b[l]);
    return a;
}

TW_CALLED V F(unary)(void *scalar, void *vector, V a)
{
    return vector ? F(by_vectors)(vector, 1, a, a) : F(by_lanes)(scalar, 1, a, a);
}

TW_CALLED V F(binary)(void *scalar, void *vector, V a, V b)
{
    return vector ? F(by_vectors)(vector, 2, a, b) : F(by_lanes)(scalar, 2, a, b);
}

/* With AVX-512, maths_own.h has these inline: a call would also spill every register. */
#if TW_WIDEST == 64
TW_INLINE V F(unary_log)(void *scalar, void *vector, V a)
{
    (void)scalar, (void)vector;
    return F(log)(a);
}

__attribute__((cold)) TW_CALLED V F(mend_waves)(void *scalar, void *vector, V a, V near)
{
    return F(select)(F(test_less)(F(abs)(a), F(farthest_wave)()), near,
                     F(unary)(scalar, vector, a));
}

TW_INLINE V F(unary_wave)(void *scalar, void *vector, V a, int is_cosine)
{
    V near = F(wave)(a, is_cosine);
    return F(are_near_waves)(a) ? near : F(mend_waves)(scalar, vector, a, near);
}
#else
TW_INLINE V F(unary_log)(void *scalar, void *vector, V a)
{
    return F(unary)(scalar, vector, a);
}

TW_INLINE V F(unary_wave)(void *scalar, void *vector, V a, int is_cosine)
{
    (void)is_cosine;
    return F(unary)(scalar, vector, a);
}
#endif

TW_CALLED V F(complex)(tw_complex (*function)(tw_complex), V a, V b, int part, unsigned mask)
{
    for (int l = 0; l < LANES; l++) {
        tw_complex z = mask >> l & 1 ? function(__builtin_complex((f64)a[l], (f64)b[l])) : 0;
        a[l] = (E)(part ? __imag__ z : __real__ z);
    }
    return a;
}

TW_CALLED V F(complex_power)(V a, V b, V c, V d, int part, unsigned mask)
{
    for (int l = 0; l < LANES; l++) {
        tw_complex z = mask >> l & 1 ? tw_cpow(__builtin_complex((f64)a[l], (f64)b[l]),
                                               __builtin_complex((f64)c[l], (f64)d[l]))
                                     : 0;
        a[l] = (E)(part ? __imag__ z : __real__ z);
    }
    return a;
}

#undef E
#undef V
#undef SIZE
#undef LANES
#undef IS_FLOAT
#undef F
#undef WIDE
#undef UNROLLED
