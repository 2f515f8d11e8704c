/* What every generated CUDA file starts with. It includes no header, and rounds alike under any
 * setting of --fmad. */
typedef float f32;
typedef double f64;
typedef unsigned char u8;
typedef int i32;
typedef unsigned u32;
typedef long long i64;
typedef unsigned long long u64;

/* Neighbouring elements that move as one. Their address is a multiple of their size. */
template <class T, int N> struct alignas(sizeof(T) * N) tw_pack {
    T at[N];
};

/* A kernel touches memory and other threads only through these primitives. */
#ifdef TW_PRIMITIVES
#include TW_PRIMITIVES
#else
#define TW_INLINE __device__ __forceinline__
#define TW_CALLED inline __device__ __noinline__
#define TW_KERNEL(...) extern "C" __global__ void __launch_bounds__(__VA_ARGS__)

TW_INLINE i32 tw_thread()
{
    return threadIdx.x;
}

/* The same, but what is worked out from it is not kept in registers from an earlier call. */
TW_INLINE i32 tw_thread_anew(i32 count)
{
    i32 thread;
    asm volatile("mov.u32 %0, %%tid.x;" : "=r"(thread));
    __builtin_assume(thread >= 0 && thread < count);
    return thread;
}

TW_INLINE i32 tw_block()
{
    return blockIdx.x;
}

TW_INLINE char *tw_shared()
{
    extern __shared__ __align__(128) char tw_shared_memory[];
    return tw_shared_memory;
}

template <int N, class T> TW_INLINE tw_pack<T, N> tw_load(const T *from)
{
    return *(const tw_pack<T, N> *)from;
}

template <int N, class T> TW_INLINE tw_pack<T, N> tw_load_shared(const T *from)
{
    return *(const tw_pack<T, N> *)from;
}

template <int N, class T> TW_INLINE void tw_store(T *to, tw_pack<T, N> values)
{
    *(tw_pack<T, N> *)to = values;
}

template <int N, class T> TW_INLINE void tw_store_shared(T *to, tw_pack<T, N> values)
{
    *(tw_pack<T, N> *)to = values;
}

/* A store whose line is the first to leave the cache. */
template <int N, class T> TW_INLINE void tw_stream(T *to, tw_pack<T, N> values)
{
    if constexpr (sizeof values == 16)
        __stcs((int4 *)to, *(int4 *)&values);
    else if constexpr (sizeof values == 8)
        __stcs((int2 *)to, *(int2 *)&values);
    else if constexpr (sizeof values == 4)
        __stcs((int *)to, *(int *)&values);
    else
        tw_store<N>(to, values);
}

/* Other threads may add to the same element meanwhile, in any order. */
template <class T> TW_INLINE void tw_add_atomically(T *to, T value)
{
    atomicAdd(to, value);
}

TW_INLINE void tw_add_atomically(i64 *to, i64 value)
{
    atomicAdd((u64 *)to, (u64)value);
}

/* The hardware's own would flush denormals to zero. */
TW_INLINE void tw_add_atomically(f32 *to, f32 value)
{
    for (u32 seen = 0, old = 1; seen != old;) {
        old = seen;
        seen = atomicCAS((u32 *)to, old, __float_as_uint(__fadd_rn(__uint_as_float(old), value)));
    }
}

TW_INLINE void tw_prefetch(const void *address)
{
    asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

/* Starts a copy of 4, 8 or 16 bytes to shared memory. It belongs to the group that this thread
 * commits next, and has arrived once the thread has waited for that group. An `if` around
 * it would become a branch, across which the compiler overlaps nothing. */
template <int N, class T> TW_INLINE void tw_copy(T *to, const T *from, bool is_wanted = true)
{
    u32 address = (u32)__cvta_generic_to_shared(to);
    if constexpr (N * sizeof(T) == 16)
        asm volatile("{ .reg .pred p; setp.ne.u32 p, %2, 0;"
                     "@p cp.async.cg.shared.global [%0], [%1], 16; }" ::"r"(address),
                     "l"(from), "r"((u32)is_wanted));
    else
        asm volatile("{ .reg .pred p; setp.ne.u32 p, %2, 0;"
                     "@p cp.async.ca.shared.global [%0], [%1], %3; }" ::"r"(address),
                     "l"(from), "r"((u32)is_wanted), "n"(N * sizeof(T)));
}

TW_INLINE void tw_commit()
{
    asm volatile("cp.async.commit_group;");
}

/* Waits for all but the last PENDING groups. */
template <int PENDING> TW_INLINE void tw_wait()
{
    asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
}

TW_INLINE void tw_barrier()
{
    __syncthreads();
}

/* The value of lane (own ^ distance). The whole warp takes part. */
template <class T> TW_INLINE T tw_exchange(T value, int distance)
{
    return (T)__shfl_xor_sync(0xffffffffU, value, distance);
}

/* The bits of rsqrtf, for anything but a denormal. */
TW_INLINE f32 tw_rsqrt_of_normal(f32 x)
{
    asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

/* Within 1 ulp, denormals included, and without the branch of a division. */
TW_INLINE f32 tw_rcp(f32 x)
{
    asm("rcp.approx.f32 %0, %0;" : "+f"(x));
    return x;
}

/* C += A B over a warp, for A of 16 by K and B of K by 8, with K = 4, 8 or 16. With g = lane / 4
 * and t = lane % 4, a lane holds C(g + 8 * (i / 2), 2 * t + i % 2) in ci, A(g + 8 * (i % 2),
 * t + 4 * (i / 2)) in a[i], and B(t + 4 * i, g) in b[i]. */
template <int K>
TW_INLINE void tw_mma(f64 &c0, f64 &c1, f64 &c2, f64 &c3, const f64 (&a)[K / 2],
                      const f64 (&b)[K / 4])
{
#if __CUDA_ARCH__ >= 900
    if constexpr (K == 4)
        asm volatile("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 "
                     "{%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
                     : "+d"(c0), "+d"(c1), "+d"(c2), "+d"(c3)
                     : "d"(a[0]), "d"(a[1]), "d"(b[0]));
    else if constexpr (K == 8)
        asm volatile("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 "
                     "{%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
                     : "+d"(c0), "+d"(c1), "+d"(c2), "+d"(c3)
                     : "d"(a[0]), "d"(a[1]), "d"(a[2]), "d"(a[3]), "d"(b[0]), "d"(b[1]));
    else
        asm volatile("mma.sync.aligned.m16n8k16.row.col.f64.f64.f64.f64 "
                     "{%0,%1,%2,%3}, {%4,%5,%6,%7,%8,%9,%10,%11}, {%12,%13,%14,%15}, "
                     "{%0,%1,%2,%3};"
                     : "+d"(c0), "+d"(c1), "+d"(c2), "+d"(c3)
                     : "d"(a[0]), "d"(a[1]), "d"(a[2]), "d"(a[3]), "d"(a[4]), "d"(a[5]), "d"(a[6]),
                       "d"(a[7]), "d"(b[0]), "d"(b[1]), "d"(b[2]), "d"(b[3]));
#else
    f64 *const rows[2][2] = {{&c0, &c1}, {&c2, &c3}};
#pragma unroll
    for (int i = 0; i < K / 2; i++)
        asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
                     : "+d"(*rows[i % 2][0]), "+d"(*rows[i % 2][1])
                     : "d"(a[i]), "d"(b[i / 2]));
#endif
}

/* Likewise where a product is the number of bits that two words have in common, and the totals stay
 * below 2^31. The hardware takes 256 bits of a row; any order will do that both factors share. */
template <int K>
TW_INLINE void tw_mma(i64 &c0, i64 &c1, i64 &c2, i64 &c3, const u64 (&a)[K / 2],
                      const u64 (&b)[K / 4])
{
    i32 c[4] = {(i32)c0, (i32)c1, (i32)c2, (i32)c3};
#pragma unroll
    for (int i = 0; i < K / 4; i++)
        asm volatile("mma.sync.aligned.m16n8k256.row.col.s32.b1.b1.s32.and.popc "
                     "{%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
                     : "+r"(c[0]), "+r"(c[1]), "+r"(c[2]), "+r"(c[3])
                     : "r"((u32)a[2 * i]), "r"((u32)a[2 * i + 1]), "r"((u32)(a[2 * i] >> 32)),
                       "r"((u32)(a[2 * i + 1] >> 32)), "r"((u32)b[i]), "r"((u32)(b[i] >> 32)));
    c0 = c[0], c1 = c[1], c2 = c[2], c3 = c[3];
}
#endif

#define TW_ROLLED _Pragma("unroll 1")
#define TW_NOWHERE (-0x7fffffffffffffffLL - 1)

/* Dividing an index is cheaper once it is known not to be negative. */
TW_INLINE u32 tw_unsigned(i32 index)
{
    return index;
}

TW_INLINE u64 tw_unsigned(i64 index)
{
    return index;
}

TW_INLINE f64 tw_real(u64 bits)
{
    return __longlong_as_double((i64)bits);
}

/* Integers wrap, and a product is never fused with a sum. */
#define TW_ARITHMETIC(name, sign)                                                                  \
    template <class T> TW_INLINE T tw_##name(T a, T b)                                             \
    {                                                                                              \
        return (T)((u64)a sign(u64) b);                                                            \
    }                                                                                              \
    TW_INLINE f32 tw_##name(f32 a, f32 b)                                                          \
    {                                                                                              \
        return __f##name##_rn(a, b);                                                               \
    }                                                                                              \
    TW_INLINE f64 tw_##name(f64 a, f64 b)                                                          \
    {                                                                                              \
        return __d##name##_rn(a, b);                                                               \
    }
TW_ARITHMETIC(add, +)
TW_ARITHMETIC(sub, -)
TW_ARITHMETIC(mul, *)

template <class T> TW_INLINE T tw_negate(T a)
{
    return tw_sub((T)0, a);
}

template <class T> TW_INLINE T tw_abs(T a)
{
    return a > 0 ? a : tw_negate(a);
}

#define TW_SIGNS(T, absolute)                                                                      \
    TW_INLINE T tw_negate(T a)                                                                     \
    {                                                                                              \
        return -a;                                                                                 \
    }                                                                                              \
    TW_INLINE T tw_abs(T a)                                                                        \
    {                                                                                              \
        return absolute(a);                                                                        \
    }
TW_SIGNS(f32, fabsf)
TW_SIGNS(f64, fabs)

/* NaN propagates. */
template <class T> TW_INLINE T tw_min(T a, T b)
{
    return a < b || a != a ? a : b;
}

template <class T> TW_INLINE T tw_max(T a, T b)
{
    return a > b || a != a ? a : b;
}

/* CUDA's own may be off by 5 ulp. This is the trapezoid rule, in steps of 1/2, for the integral of
 * exp(-t^2) / (t^2 + x^2), with the roundings of its sum carried along. */
TW_CALLED f64 tw_erfc(f64 x)
{
    if (!(x > 0.47))
        return tw_sub(1.0, erf(x));
    if (x > 28)
        return 0;
    const f64 weights[] = {0.15915494309189535,    0.24789998861930593,    0.11709966304863832,
                           0.033549615174146834,   0.005830048930056387,   0.00061448263638567,
                           3.9282560692794874e-05, 1.5231501724646621e-06, 3.582105865656037e-08,
                           5.109599595451596e-10,  4.4206698309835716e-12, 2.3197546274792352e-14,
                           7.383270480955346e-17,  1.4253065038848195e-19};
    f64 square = tw_mul(x, x), square_low = fma(x, x, -square), sum = 0, low = 0;
    for (int n = 13; n >= 0; n--) {
        f64 step = n * n / 4.0, below = square + step;
        f64 below_low = fmin(square, step) - (below - fmax(square, step)) + square_low;
        f64 term = weights[n] / below, next = sum + term;
        low += fmin(sum, term) - (next - fmax(sum, term));
        low += fma(-term, below_low, fma(-term, below, weights[n])) / below;
        sum = next;
    }
    f64 scaled = tw_mul(x, sum), gauss = exp(-square);
    low = fma(-scaled, square_low, fma(x, low, fma(x, sum, -scaled)));
    f64 pole = x < 6.28 ? -2 / expm1(12.566370614359172 * x) : 0;
    return fma(scaled, gauss, fma(low, gauss, pole));
}
