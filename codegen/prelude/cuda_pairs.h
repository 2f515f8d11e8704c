/* Two neighbouring threads move a sector each, whole, and exchange the halves. The other thread's
 * sector lies `apart` elements from this one's. The whole warp takes part. */
template <int N, class T, class I> TW_INLINE tw_pack<T, N> tw_load_pair(const T *from, I apart)
{
    bool is_odd = tw_thread() & 1;
    auto even = tw_load<N / 2>(from + (is_odd ? apart + N / 2 : 0));
    auto odd = tw_load<N / 2>(from + (is_odd ? N / 2 : apart));
    tw_pack<T, N> own;
    for (int k = 0; k < N / 2; k++) {
        T got = tw_exchange(is_odd ? even.at[k] : odd.at[k], 1);
        own.at[k] = is_odd ? got : even.at[k];
        own.at[N / 2 + k] = is_odd ? odd.at[k] : got;
    }
    return own;
}

template <bool STREAMS, int N, class T, class I>
TW_INLINE void tw_store_pair(T *to, I apart, tw_pack<T, N> own, i32 is_wanted = 1)
{
    bool is_odd = tw_thread() & 1;
    i32 other_wants = tw_exchange(is_wanted, 1);
    tw_pack<T, N / 2> halves[2];
    for (int k = 0; k < N / 2; k++) {
        T got = tw_exchange(is_odd ? own.at[k] : own.at[N / 2 + k], 1);
        halves[0].at[k] = is_odd ? got : own.at[k];
        halves[1].at[k] = is_odd ? own.at[N / 2 + k] : got;
    }
    for (int k = 0; k < 2; k++) {
        T *at = to + (k == is_odd ? 0 : apart) + (is_odd ? N / 2 : 0);
        if (!(k == is_odd ? is_wanted : other_wants))
            continue;
        if constexpr (STREAMS)
            tw_stream<N / 2>(at, halves[k]);
        else
            tw_store<N / 2>(at, halves[k]);
    }
}
