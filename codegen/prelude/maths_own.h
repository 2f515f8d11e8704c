/* The functions of V, a vector of floats as in vector.h, that need no library. An element's result
 * depends on nothing but its value: not on its lane, its neighbours or the width of V. */
#define F(name) TW_JOIN(V, _##name)
#define BYTES (SIZE * LANES)
#define UNROLLED _Pragma("GCC unroll 16")
#define COUNT(array) ((int)(sizeof(array) / sizeof(array)[0]))
#if SIZE == 8
#define FRACTION 52
#define BIAS 1023
#define LEAST_EXPONENT (-746) /* exp of anything less is zero */
#define REALS(name) name "pd"
#define WORDS(name) name "q"
typedef u64 F(bits) __attribute__((vector_size(BYTES)));
#else
#define FRACTION 23
#define BIAS 127
#define LEAST_EXPONENT (-104)
#define REALS(name) name "ps"
#define WORDS(name) name "d"
typedef u32 F(bits) __attribute__((vector_size(BYTES)));
#endif

/* The highest power's coefficient comes first. */
TW_INLINE V F(polynomial)(V x, const E *terms, int count)
{
    V sum = F(all)(terms[0]);
    UNROLLED
    for (int term = 1; term < count; term++)
        sum = F(fma)(sum, x, F(all)(terms[term]));
    return sum;
}

#if TW_WIDEST == 64
/* Runs a statement on the operands as registers of `bytes`: `to` is its result, and `in[k]` are
 * the others. Lanes that a short vector does not fill are zero. */
#define IN_REGISTERS(bytes, result, statement, ...)                                                \
    do {                                                                                           \
        typedef E piece __attribute__((vector_size(bytes)));                                       \
        enum { PIECES = (BYTES + (bytes)-1) / (bytes) };                                           \
        const V given[3] = {__VA_ARGS__};                                                          \
        union {                                                                                    \
            piece pieces[PIECES];                                                                  \
            V whole;                                                                               \
        } all[3] = {{{{0}}}, {{{0}}}, {{{0}}}};                                                    \
        all[0].whole = given[0], all[1].whole = given[1], all[2].whole = given[2];                 \
        UNROLLED                                                                                   \
        for (int p = 0; p < PIECES; p++) {                                                         \
            piece to, in[3] = {all[0].pieces[p], all[1].pieces[p], all[2].pieces[p]};              \
            statement;                                                                             \
            all[0].pieces[p] = to;                                                                 \
        }                                                                                          \
        result = all[0].whole;                                                                     \
    } while (0)
#define OWN_WIDTH (BYTES < 16 ? 16 : BYTES > 64 ? 64 : BYTES)
#define UNARY(name, a)                                                                             \
    IN_REGISTERS(OWN_WIDTH, a, __asm__(name " %1, %0" : "=v"(to) : "v"(in[0])), a)
#define BINARY(name, a, b)                                                                         \
    IN_REGISTERS(OWN_WIDTH, a,                                                                     \
                 __asm__(name " %2, %1, %0"                                                        \
                         : "=v"(to)                                                                \
                         : "v"(in[0]), "v"(in[1])),                                                \
                 a, b)

/* Within 2^-14, also of a subnormal; exact of zero, infinity and NaN. */
TW_INLINE V F(rsqrt_estimate)(V x)
{
    UNARY(REALS("vrsqrt14"), x);
    return x;
}

/* A correction is near 1, or else the estimate needs none and the correction is NaN or infinite.
 * As unsigned integers, those all exceed 2, and any pipe can take that minimum. */
TW_INLINE V F(corrected)(V estimate, V correction)
{
    BINARY(WORDS("vpminu"), correction, F(all)(2));
    return estimate * correction;
}

/* Of a number that is neither tiny nor infinite, and so is worth correcting. */
TW_INLINE V F(halved)(V x)
{
    return (V)((F(bits))x - (((F(bits)){0} + 1) << FRACTION));
}

/* With e = 1 - x y^2, the power -n/2 of x is y^n (1 - e)^(-n/2), a short series in e. */
TW_INLINE V F(rsqrt)(V x)
{
    V y = F(rsqrt_estimate)(x);
#if SIZE == 8
    static const E terms[] = {0.3125, 0.375 + 0x1.dp-29, 0.5, 1};
    return F(corrected)(y, F(polynomial)(F(fnma)(x * y, y, F(all)(1)), terms, COUNT(terms)));
#else
    return F(corrected)(y, F(fnma)(x * y, F(halved)(y), F(all)(1.5f)));
#endif
}

TW_INLINE V F(rsqrt_cubed)(V x)
{
    V y = F(rsqrt_estimate)(x), square = y * y;
#if SIZE == 8 /* the term in e^2 also stands in for the one in e^4 */
    static const E terms[] = {2.1875, 1.875 + 0x1.05p-25, 1.5, 1};
    V correction = F(polynomial)(F(fnma)(x, square, F(all)(1)), terms, COUNT(terms));
#elif TW_HAS_ADDERS /* one more operation, but one fewer for the pipes that multiply */
    V correction = F(fnma)(x + F(halved)(x), square, F(all)(2.5f));
#else
    V correction = F(fma)(F(fnma)(x, square, F(all)(1)), F(all)(1.5f), F(all)(1));
#endif
    return y * F(corrected)(square, correction);
}

/* exp(x) = 2^k exp(r), where k is a multiple of 1/STEPS and a table gives 2 to its fraction. The
 * series is positive for any r, so a huge x needs no care: scaling by infinity even overrides NaN.
 */
TW_INLINE V F(exp)(V x)
{
#if SIZE == 8
    enum { STEPS = 16 };
    const E log2_high = 0x1.62e42fefa39efp-1, log2_low = 0x1.abc9e3b39803fp-56;
    static const E terms[] = {0x1.6c181ffa3cd13p-10,
                              0x1.11123d8ae88c4p-7,
                              0x1.55555554ac922p-5,
                              0x1.555555547c5a6p-3,
                              0.5,
                              0x1.0000000000003p+0};
    static const E table[STEPS] __attribute__((aligned(64))) = {
        0x1.0000000000000p+0, 0x1.0b5586cf9890fp+0, 0x1.172b83c7d517bp+0, 0x1.2387a6e756238p+0,
        0x1.306fe0a31b715p+0, 0x1.3dea64c123422p+0, 0x1.4bfdad5362a27p+0, 0x1.5ab07dd485429p+0,
        0x1.6a09e667f3bcdp+0, 0x1.7a11473eb0187p+0, 0x1.8ace5422aa0dbp+0, 0x1.9c49182a3f090p+0,
        0x1.ae89f995ad3adp+0, 0x1.c199bdd85529cp+0, 0x1.d5818dcfba487p+0, 0x1.ea4afa2a490dap+0};
#else
    enum { STEPS = 32 };
    const E log2_high = 0x1.62e43p-1f, log2_low = -0x1.05c61p-29f;
    static const E terms[] = {0.5f, 1.00001466f};
    static const E table[STEPS] __attribute__((aligned(64))) = {
        1.0f,        1.0218972f,  1.04427373f, 1.06714046f, 1.09050775f, 1.1143868f,  1.13878858f,
        1.1637249f,  1.18920708f, 1.21524739f, 1.24185777f, 1.26905096f, 1.29683959f, 1.32523668f,
        1.35425556f, 1.38390994f, 1.41421354f, 1.44518077f, 1.47682619f, 1.50916445f, 1.54221082f,
        1.5759809f,  1.61049032f, 1.64575553f, 1.68179286f, 1.71861935f, 1.75625217f, 1.79470909f,
        1.8340081f,  1.87416768f, 1.91520655f, 1.95714414f};
#endif
    typedef E line __attribute__((vector_size(64), may_alias));
    /* Adding this rounds to a step, and leaves the step's number in the lowest bits. */
    const V rounder = F(all)((E)((3LL << (FRACTION - 1)) / STEPS));
    V step = F(fma)(x, F(all)((E)1.4426950408889634), rounder), k = step - rounder, power;
    V r = F(fnma)(k, F(all)(log2_low), F(fnma)(k, F(all)(log2_high), x));
    IN_REGISTERS(
        64, power,
        __asm__(REALS("vpermi2") " %3, %2, %0"
                : "=v"(to)
                : "0"(in[0]), "v"(((const line *)table)[0]), "vm"(((const line *)table)[1])),
        step);
    power = F(fma)(power * r, F(polynomial)(r, terms, COUNT(terms)), power);

    /* Reaching zero by underflow would be slow on some processors. */
    unsigned short stays;
    IN_REGISTERS(OWN_WIDTH, x,
                 __asm__(REALS("vcmpnlt") " %2, %1, %0"
                         : "=Yk"(stays)
                         : "v"(in[0]), "vm"((piece){0} + LEAST_EXPONENT));
                 __asm__(REALS("vscalef") " %2, %1, %0%{%3%}%{z%}"
                         : "=v"(to)
                         : "v"(in[1]), "v"(in[2]), "Yk"(stays)),
                 x, power, k);
    return x;
}

/* log(x) = k log(2) + 2 atanh(s / 2), where x = 2^k m, 3/4 <= m < 3/2 and s = 2 (m - 1) / (m + 1).
 * The instructions that take x apart deal with every special value. */
TW_INLINE V F(log)(V x)
{
#if SIZE == 8
    static const E terms[] = {0x1.3587371ccaae8p-18, 0x1.390565d08943ep-16, 0x1.746b9dab90793p-14,
                              0x1.c71c3d608a2f4p-12, 0x1.24924951743bbp-9,  0x1.999999997cd24p-7,
                              0x1.555555555556dp-4};
#else
    static const E terms[] = {0.00234028159f, 0.012493443f, 0.0833333917f};
#endif
    V m = x;
    UNARY(REALS("vgetmant") " $15,", m);
    V below = m, s = (m - 1) / F(fma)(m, F(all)(0.5f), F(all)(0.5f)), square = s * s;
    UNARY(REALS("vgetexp"), x);
    UNARY(REALS("vgetexp"), below);
    V series = F(fma)(s * square, F(polynomial)(square, terms, COUNT(terms)), s);
    return F(fma)(x - below, F(all)((E)0.6931471805599453), series);
}

/* Three parts of pi are too few beyond this. */
TW_INLINE V F(farthest_wave)(void)
{
    return F(all)(1 << 17);
}

/* sin(x) = (-1)^k sin(x - k pi), and cos(x) is the same with k - 1/2. */
TW_INLINE V F(wave)(V x, int is_cosine)
{
#if SIZE == 8
    static const E pi[] = {0x1.921fb54442d18p+1, 0x1.1a62633145c07p-53, -0x1.f1976b7ed8fbcp-109};
    static const E terms[] = {0x1.89083576e2481p-49, -0x1.ae4c316c252cep-41,
                              0x1.6123f12e05f4ap-33, -0x1.ae64556e92dbdp-26,
                              0x1.71de3a5403b62p-19, -0x1.a01a01a0182cep-13,
                              0x1.1111111111103p-7,  -0x1.5555555555555p-3};
#else
    static const E pi[] = {0x1.921fb6p+1f, -0x1.777a5cp-24f, -0x1.ee59dap-49f};
    static const E terms[] = {-2.40290038e-08f, 2.7534193e-06f, -0.000198410557f, 0.00833333544f,
                              -0.166666667f};
#endif
    const V rounder = F(all)((E)(3LL << (FRACTION - 1)));
    V size = F(abs)(x), ahead = is_cosine ? size + pi[0] / 2 : size;
    V whole = F(fma)(ahead, F(all)((E)0.3183098861837907), rounder), k = whole - rounder;
    k = is_cosine ? k - 0.5f : k;
    V r = F(fnma)(k, F(all)(pi[2]), F(fnma)(k, F(all)(pi[1]), F(fnma)(k, F(all)(pi[0]), size)));
    V square = r * r, y = F(fma)(r * square, F(polynomial)(square, terms, COUNT(terms)), r);
    BINARY(REALS("vrange") " $2,", y, F(all)(1)); /* no larger than 1 */
    F(bits) sign = (F(bits))whole << (8 * SIZE - 1);
    return (V)((F(bits))y ^ (is_cosine ? sign : sign ^ (F(bits))x ^ (F(bits))size));
}

/* Whether that serves every lane. */
TW_INLINE int F(are_near_waves)(V x)
{
    unsigned short far, any = 0;
    IN_REGISTERS(OWN_WIDTH, x,
                 __asm__(REALS("vcmpnlt") " %2, %1, %0"
                         : "=k"(far)
                         : "v"(in[0]), "v"(in[1]));
                 any |= far; to = in[0], F(abs)(x), F(farthest_wave)());
    return !any;
}
#undef UNARY
#undef IN_REGISTERS
#undef OWN_WIDTH
#undef BINARY
#else
TW_INLINE V F(rsqrt)(V x)
{
    return F(all)(1) / F(sqrt)(x);
}

TW_INLINE V F(rsqrt_cubed)(V x)
{
    V y = F(rsqrt)(x);
    return y * y * y;
}

/* exp(x) = 2^k exp(r), with k whole and |r| <= log(2)/2. The library's is slow wherever the result
 * underflows, as it does in most Gaussians and softmaxes. */
#if BYTES == TW_WIDEST
TW_INLINE
#else
TW_CALLED /* arithmetic may be spelt a lane at a time, which is slow to compile */
#endif
V F(exp)(V x)
{
#if SIZE == 8
    const E most = 710, log2_high = 0x1.62e42ffp-1, log2_low = -0x1.718432a1b0e26p-35;
    static const E terms[] = {0x1.af38c67fbb53fp-26,
                              0x1.28919ccaf9211p-22,
                              0x1.71de0da24602dp-19,
                              0x1.a019b8f9792eep-16,
                              0x1.a01a01a7c73c0p-13,
                              0x1.6c16c17890eb4p-10,
                              0x1.11111111109afp-7,
                              0x1.5555555553d56p-5,
                              0x1.5555555555556p-3,
                              0x1.0000000000001p-1,
                              1,
                              1};
#else
    const E most = 89, log2_high = 0x1.62ep-1f, log2_low = 0x1.0bfbe8p-15f;
    static const E terms[] = {
        0.00139262034f, 0.00836319488f, 0.0416665545f, 0.166665769f, 0.5f, 1, 1};
#endif
    /* Adding this rounds to a whole number, and leaves its exponent field in the lowest bits. */
    const V rounder = F(all)((E)((3LL << (FRACTION - 1)) + BIAS));
    /* Reaching zero by underflow would be slow on some processors. */
    F(test) vanishes = F(test_less)(x, F(all)(LEAST_EXPONENT));
    x = (V)(~vanishes & (F(test))F(select)(F(test_less)(F(all)(most), x), F(all)(most), x));

    V whole = F(fma)(x, F(all)((E)1.4426950408889634), rounder), k = whole - rounder;
    V r = F(fnma)(k, F(all)(log2_low), F(fnma)(k, F(all)(log2_high), x));
    V series = F(polynomial)(r, terms, COUNT(terms)); /* interpolates at Chebyshev's nodes */

    /* 2^k may be out of range when the result is not, so it comes as two factors. */
    F(bits) half = (F(bits))F(fma)(k, F(all)(0.5f), rounder) << FRACTION;
    F(bits) rest = ((F(bits))whole << FRACTION) - half + (F(bits))F(all)(1);
    return (V)(~vanishes & (F(test))(series * (V)half * (V)rest));
}
#endif

#undef E
#undef V
#undef SIZE
#undef LANES
#undef IS_FLOAT
#undef F
#undef BYTES
#undef UNROLLED
#undef COUNT
#undef FRACTION
#undef BIAS
#undef LEAST_EXPONENT
#undef REALS
#undef WORDS
