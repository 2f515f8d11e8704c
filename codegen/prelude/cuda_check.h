/* The kernels behind runtime/gpu/selfcheck.c, which puts cuda.h before this text. It defines
 * THREADS, ROUNDS, and CHECK_NAME for each check to compile. Beside its own primitive, a check uses
 * only those that every kernel needs. */
enum { PLAIN, PACKS, COPY, EXCHANGE, STREAM, PREFETCH };

/* Takes N elements to `to` from the partner's place, which is thread (own ^ distance). */
template <int WAY, int N, class T>
TW_INLINE void tw_pass(T *to, const T *from, int own, int partner, int distance)
{
    T *shared = (T *)tw_shared();
    tw_pack<T, N> values;
    if constexpr (WAY == PLAIN || WAY == PACKS) {
        values = tw_load<N>(from + own);
        tw_store_shared<N>(shared + own, values);
        tw_barrier();
        values = tw_load_shared<N>(shared + partner);
        if (WAY == PLAIN && distance % 2 == 0) /* `to` starts as zeros */
            tw_add_atomically(to + own, values.at[0]);
        else
            tw_store<N>(to + own, values);
    } else if constexpr (WAY == COPY) {
        tw_copy<N>(shared + own, from + own);
        tw_commit();
        if constexpr (N == 2)
            tw_commit();
        tw_wait<N == 2>();
        if constexpr (N != 2) { /* one that is not wanted changes nothing */
            tw_copy<N>(shared + own, from + partner, distance == 0);
            tw_commit();
            tw_wait<0>();
        }
        tw_barrier();
        for (int i = 0; i < N; i++) {
            tw_pack<T, 1> value = tw_load_shared<1>(shared + partner + i);
            tw_store<1>(to + own + i, value);
        }
    } else if constexpr (WAY == STREAM) {
        for (int i = 0; i < N; i++)
            values.at[i] = tw_load<1>(from + partner + i).at[0];
        tw_stream<N>(to + own, values);
    } else if constexpr (WAY == PREFETCH) {
        tw_prefetch(from + partner);
        values = tw_load<1>(from + partner);
        tw_store<1>(to + own, values);
    } else {
        values = tw_load<1>(from + own);
        values.at[0] = tw_exchange(values.at[0], distance);
        tw_store<1>(to + own, values);
    }
    tw_barrier();
}

/* Each thread has 16 bytes of `in`, and of each round's part of `out`. */
template <int WAY, int WIDEST, class T> TW_INLINE void tw_round(f64 *out, const f64 *in, int round)
{
    constexpr int N = WAY == PACKS || WAY == COPY || WAY == STREAM ? WIDEST : 1;
    constexpr int EACH = 16 / sizeof(T);
    int distance = WAY == EXCHANGE ? 1 << round : THREADS - 1 - round;
    for (int i = 0; i < EACH; i += N)
        tw_pass<WAY, N>((T *)(out + 2 * THREADS * round), (const T *)in, EACH * tw_thread() + i,
                        EACH * (tw_thread() ^ distance) + i, distance);
}

template <int WAY> TW_INLINE void tw_move(f64 *out, const f64 *in)
{
    static_assert(ROUNDS == 5, "one for each type and width");
    tw_round<WAY, 1, f32>(out, in, 0);
    tw_round<WAY, 2, f32>(out, in, 1);
    tw_round<WAY, 4, f32>(out, in, 2);
    tw_round<WAY, 1, f64>(out, in, 3);
    tw_round<WAY, 2, f64>(out, in, 4);
}

/* Warp w makes rows 16 w onwards of C + A B. All three lie in `in` by rows, 1024 elements apart. */
template <int K, class Total = f64, class Factor = f64>
TW_INLINE void tw_product(f64 *out, const f64 *in)
{
    int g = tw_thread() % 32 / 4, t = tw_thread() % 4, row = tw_thread() / 32 * 16 + g;
    const Factor *factors = (const Factor *)in;
    Factor a[K / 2], b[K / 4];
    Total c[4];
    for (int i = 0; i < 4; i++)
        c[i] = (Total)tw_load<1>(in + (row + 8 * (i / 2)) * 8 + 2 * t + i % 2).at[0];
    for (int i = 0; i < K / 2; i++)
        a[i] = tw_load<1>(factors + 1024 + (row + 8 * (i % 2)) * K + t + 4 * (i / 2)).at[0];
    for (int i = 0; i < K / 4; i++)
        b[i] = tw_load<1>(factors + 2048 + (t + 4 * i) * 8 + g).at[0];
    tw_mma<K>(c[0], c[1], c[2], c[3], a, b);
    for (int i = 0; i < 4; i++)
        tw_store<1>(out + (row + 8 * (i / 2)) * 8 + 2 * t + i % 2, tw_pack<f64, 1>{{(f64)c[i]}});
}

// clang-format off
TW_KERNEL(THREADS) tw_check_plain(f64 *out, const f64 *in) { tw_move<PLAIN>(out, in); }
#ifdef CHECK_packs
TW_KERNEL(THREADS) tw_check_packs(f64 *out, const f64 *in) { tw_move<PACKS>(out, in); }
#endif
#ifdef CHECK_copy
TW_KERNEL(THREADS) tw_check_copy(f64 *out, const f64 *in) { tw_move<COPY>(out, in); }
#endif
#ifdef CHECK_exchange
TW_KERNEL(THREADS) tw_check_exchange(f64 *out, const f64 *in) { tw_move<EXCHANGE>(out, in); }
#endif
#ifdef CHECK_stream
TW_KERNEL(THREADS) tw_check_stream(f64 *out, const f64 *in) { tw_move<STREAM>(out, in); }
#endif
#ifdef CHECK_prefetch
TW_KERNEL(THREADS) tw_check_prefetch(f64 *out, const f64 *in) { tw_move<PREFETCH>(out, in); }
#endif
#ifdef CHECK_mma4
TW_KERNEL(THREADS) tw_check_mma4(f64 *out, const f64 *in) { tw_product<4>(out, in); }
#endif
#ifdef CHECK_mma8
TW_KERNEL(THREADS) tw_check_mma8(f64 *out, const f64 *in) { tw_product<8>(out, in); }
#endif
#ifdef CHECK_mma16
TW_KERNEL(THREADS) tw_check_mma16(f64 *out, const f64 *in) { tw_product<16>(out, in); }
#endif
#ifdef CHECK_bits
TW_KERNEL(THREADS) tw_check_bits(f64 *out, const f64 *in) { tw_product<8, i64, u64>(out, in); }
#endif
