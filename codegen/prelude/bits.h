/* Counting the bits in each lane of V, which is LANES elements of u64. */
#if 8 * LANES > TW_WIDEST
#define PIECE TW_WIDEST
#else
#define PIECE (8 * LANES)
#endif
#define F(name) TW_JOIN(V, _##name)

typedef u64 F(words) __attribute__((vector_size(PIECE)));
typedef u8 F(bytes) __attribute__((vector_size(PIECE)));

#ifdef __AVX2__
/* In each byte, 4 plus `sign` times the count of its low half. Each 16 bytes have their own table.
 */
TW_INLINE F(bytes) F(count_nibbles)(F(words) a, i64 sign)
{
    const u64 fours = 0x0404040404040404;
    const u64 low = fours + sign * 0x0302020102010100, high = fours + sign * 0x0403030203020201;
#if PIECE == 64
    const F(words) table = {low, high, low, high, low, high, low, high};
#elif PIECE == 32
    const F(words) table = {low, high, low, high};
#else
    const F(words) table = {low, high};
#endif
    F(bytes) counts;
    __asm__("vpshufb %2, %1, %0" : "=v"(counts) : "v"(table), "v"(a & 0x0f0f0f0f0f0f0f0f));
    return counts;
}
#endif

TW_INLINE F(words) F(count_piece)(F(words) a)
{
#if defined(__AVX512VPOPCNTDQ__)
    __asm__("vpopcntq %1, %0" : "=v"(a) : "v"(a));
#elif defined(__AVX2__)
    /* A sum of differences adds the two halves, and the eight bytes, at once. */
    F(bytes) above = F(count_nibbles)(a, 1), below = F(count_nibbles)(a >> 4, -1);
    __asm__("vpsadbw %2, %1, %0" : "=v"(a) : "v"(above), "v"(below));
#elif defined(__aarch64__)
    __asm__("cnt %0.16b, %0.16b\n\tuaddlp %0.8h, %0.16b\n\tuaddlp %0.4s, %0.8h\n\t"
            "uaddlp %0.2d, %0.4s"
            : "+w"(a));
#else
    a -= a >> 1 & 0x5555555555555555;
    a = (a & 0x3333333333333333) + (a >> 2 & 0x3333333333333333);
    a = (a + (a >> 4)) & 0x0f0f0f0f0f0f0f0f;
    a += a >> 8;
    a += a >> 16;
    a = (a + (a >> 32)) & 127;
#endif
    return a;
}

TW_INLINE V F(popcount)(V a)
{
    union {
        V whole;
        F(words) pieces[8 * LANES / PIECE];
    } split = {a};
#pragma GCC unroll 8
    for (int p = 0; p < 8 * LANES / PIECE; p++)
        split.pieces[p] = F(count_piece)(split.pieces[p]);
    return split.whole;
}

#undef E
#undef V
#undef SIZE
#undef LANES
#undef IS_FLOAT
#undef F
#undef PIECE
