/* The primitives of codegen/prelude/cuda.h as calls into the emulator, and CUDA's built-ins. This
 * is C++, and includes no standard header, since every kernel pays for reading it. */
#include "calls.h"

#define EMU_LINE int line = __builtin_LINE()
#define EMU_USES(bits) static_assert(!(EMU_REFUSED & (bits)), "a test refuses this primitive")
#define EMU_MOVES(bit) EMU_USES((bit) | (N > 1 ? EMU_PACKS_BIT : 0))

typedef __SIZE_TYPE__ size_t;

extern "C" {
__attribute__((visibility("default"))) emu_calls emu_runtime;
}

#define TW_INLINE inline
#define TW_CALLED inline

/* nvrtc.c finds the kernels in the preprocessed text by this mark, and describes each one. */
template <int THREADS, int BLOCKS = 1> using emu_bounds = void;
#define TW_KERNEL(...) extern "C" emu_bounds<__VA_ARGS__>

template <class T> struct emu_parameter;
template <class T> struct emu_parameter<T *> {
    static constexpr char is_written = !__is_same(T, const T);
};

template <auto KERNEL, class... P> struct emu_entry {
    static constexpr char is_written[] = {emu_parameter<P>::is_written..., 0};

    template <int... AT> static void run(void *const *parameters)
    {
        KERNEL((P)parameters[AT]...);
    }
};

template <auto KERNEL, int THREADS, int BLOCKS = 1, class... P>
constexpr emu_kernel emu_describe(void (*)(P...))
{
    static_assert(THREADS > 0 && THREADS <= 1024 && BLOCKS > 0, "impossible launch bounds");
    static_assert(sizeof...(P) <= EMU_MAX_PARAMETERS, "too many parameters");
    typedef emu_entry<KERNEL, P...> entry;
    return {entry::template run<__integer_pack((int)sizeof...(P))...>, sizeof...(P),
            entry::is_written, THREADS};
}

inline i32 tw_thread()
{
    return emu_runtime.thread();
}

inline i32 tw_thread_anew(i32)
{
    return tw_thread();
}

inline i32 tw_block()
{
    return emu_runtime.block();
}

inline char *tw_shared()
{
    return emu_runtime.shared();
}

template <int N, class T> tw_pack<T, N> tw_load(const T *from, EMU_LINE)
{
    EMU_MOVES(EMU_LOAD_BIT);
    tw_pack<T, N> values;
    emu_runtime.access(EMU_LOAD, from, &values, sizeof values, sizeof(T), line);
    return values;
}

template <int N, class T> tw_pack<T, N> tw_load_shared(const T *from, EMU_LINE)
{
    EMU_MOVES(EMU_LOAD_BIT);
    tw_pack<T, N> values;
    emu_runtime.access(EMU_LOAD_SHARED, from, &values, sizeof values, sizeof(T), line);
    return values;
}

template <int N, class T> void tw_store(T *to, tw_pack<T, N> values, EMU_LINE)
{
    EMU_MOVES(EMU_STORE_BIT);
    emu_runtime.access(EMU_STORE, to, &values, sizeof values, sizeof(T), line);
}

template <int N, class T> void tw_store_shared(T *to, tw_pack<T, N> values, EMU_LINE)
{
    EMU_MOVES(EMU_STORE_BIT);
    emu_runtime.access(EMU_STORE_SHARED, to, &values, sizeof values, sizeof(T), line);
}

template <int N, class T> void tw_stream(T *to, tw_pack<T, N> values, EMU_LINE)
{
    EMU_MOVES(EMU_STREAM_BIT);
    emu_runtime.access(EMU_STREAM, to, &values, sizeof values, sizeof(T), line);
}

template <class T> void tw_add_atomically(T *to, T value, EMU_LINE)
{
    static_assert(sizeof value >= 4, "an atomic operation takes 4 or 8 bytes");
    T *element = (T *)emu_runtime.atomic(to, sizeof value, line);
    if constexpr (__is_same(T, f32) || __is_same(T, f64))
        value = element ? *element += value : value;
    else if (element)
        *element = (T)((u64)*element + (u64)value);
}

template <int BIT = EMU_PREFETCH_BIT> void tw_prefetch(const void *address)
{
    EMU_USES(BIT);
    emu_runtime.prefetch(address);
}

template <int N, class T> void tw_copy(T *to, const T *from, bool is_wanted = true, EMU_LINE)
{
    constexpr int size = N * sizeof(T);
    static_assert(size == 4 || size == 8 || size == 16, "cp.async moves 4, 8 or 16 bytes");
    static_assert(sizeof(T) && __CUDA_ARCH__ >= 800, "cp.async needs sm_80");
    EMU_USES(N ? EMU_COPY_BIT : 0);
    if (is_wanted)
        emu_runtime.copy(to, from, size, sizeof(T), line);
}

inline void tw_commit()
{
    emu_runtime.commit();
}

template <int PENDING> void tw_wait(EMU_LINE)
{
    static_assert(PENDING >= 0, "a negative count of groups");
    emu_runtime.wait(PENDING, line);
}

template <int BIT = EMU_BARRIER_BIT> void tw_barrier(EMU_LINE)
{
    EMU_USES(BIT);
    emu_runtime.barrier(line);
}

template <class T> T tw_exchange(T value, int distance, EMU_LINE)
{
    static_assert(sizeof value <= 8, "a shuffle moves one number");
    EMU_USES(sizeof value ? EMU_EXCHANGE_BIT : 0);
    emu_runtime.exchange(&value, sizeof value, distance, line);
    return value;
}

template <int K>
void tw_mma(f64 &c0, f64 &c1, f64 &c2, f64 &c3, const f64 (&a)[K / 2], const f64 (&b)[K / 4],
            EMU_LINE)
{
    static_assert((K == 4 || K == 8 || K == 16) && __CUDA_ARCH__ >= 800, "no such mma");
    EMU_USES(K);
    f64 c[4] = {c0, c1, c2, c3};
    emu_runtime.mma(c, a, b, K, line);
    c0 = c[0], c1 = c[1], c2 = c[2], c3 = c[3];
}

template <int K>
void tw_mma(i64 &c0, i64 &c1, i64 &c2, i64 &c3, const u64 (&a)[K / 2], const u64 (&b)[K / 4],
            EMU_LINE)
{
    static_assert((K == 4 || K == 8 || K == 16) && __CUDA_ARCH__ >= 800, "no such mma");
    EMU_USES(K ? EMU_BITS_BIT : 0);
    f64 c[4] = {0}, words[K / 2 + K / 4];
    __builtin_memcpy(words, a, sizeof a);
    __builtin_memcpy(words + K / 2, b, sizeof b);
    emu_runtime.mma(c, words, words + K / 2, K | EMU_BITS_BIT, line);
    c0 = (i32)(c0 + (i64)c[0]), c1 = (i32)(c1 + (i64)c[1]);
    c2 = (i32)(c2 + (i64)c[2]), c3 = (i32)(c3 + (i64)c[3]);
}

/* CUDA's built-ins */

#define EMU_ROUNDED(name, sign)                                                                    \
    inline f32 __f##name##_rn(f32 a, f32 b)                                                        \
    {                                                                                              \
        return a sign b;                                                                           \
    }                                                                                              \
    inline f64 __d##name##_rn(f64 a, f64 b)                                                        \
    {                                                                                              \
        return a sign b;                                                                           \
    }
EMU_ROUNDED(add, +)
EMU_ROUNDED(sub, -)
EMU_ROUNDED(mul, *)
EMU_ROUNDED(div, /)

#define __longlong_as_double(x) __builtin_bit_cast(f64, (i64)(x))
#define __double_as_longlong(x) __builtin_bit_cast(i64, (f64)(x))
#define __int_as_float(x) __builtin_bit_cast(f32, (i32)(x))
#define __float_as_int(x) __builtin_bit_cast(i32, (f32)(x))
#define isnan __builtin_isnan
#define isinf(x) (__builtin_isinf(x) != 0)
#define isfinite __builtin_isfinite
#define signbit(x) (__builtin_signbit(x) != 0)

/* The builtin may call libgcc, which kernels are not linked with. */
inline int emu_count_bits(u64 bits)
{
    int count = 0;
    for (; bits; bits &= bits - 1)
        count++;
    return count;
}

/* The compiler's own may call a library, which kernels are not linked with. */
inline int __popcll(u64 bits)
{
    int count = 0;
    for (; bits; bits &= bits - 1)
        count++;
    return count;
}

inline f64 emu_fused(f64 a, f64 b, f64 c)
{
    emu_runtime.fused++;
    return __builtin_fma(a, b, c);
}

inline f32 emu_fused(f32 a, f32 b, f32 c)
{
    emu_runtime.fused++;
    return __builtin_fmaf(a, b, c);
}

inline f32 emu_fused_floats(f32 a, f32 b, f32 c)
{
    return emu_fused(a, b, c);
}
#define fma emu_fused
#define fmaf emu_fused_floats

/* As in CUDA, the name without its `f` also takes floats. */
#define EMU_FUNCTION(name, result, ...)                                                            \
    extern "C" result(f64) name(EMU_LIST(f64, __VA_ARGS__));                                       \
    extern "C" result(f32) name##f(EMU_LIST(f32, __VA_ARGS__));                                    \
    result(f32) name(EMU_LIST(f32, __VA_ARGS__)) __asm__(#name "f");
#define EMU_LIST(T, list) list(T)
#define EMU_ONE(T) T
#define EMU_TWO(T) T, T
#define EMU_SCALED(T) T, int
#define EMU_SPLIT(T) T, int *
#define EMU_BOTH(T) T, T *, T *
#define EMU_INT(T) int
#define EMU_VOID(T) void
#define EMU_UNARY(a, b, c)                                                                         \
    EMU_FUNCTION(a, EMU_ONE, EMU_ONE)                                                              \
    EMU_FUNCTION(b, EMU_ONE, EMU_ONE) EMU_FUNCTION(c, EMU_ONE, EMU_ONE)
#define EMU_BINARY(a, b, c)                                                                        \
    EMU_FUNCTION(a, EMU_ONE, EMU_TWO)                                                              \
    EMU_FUNCTION(b, EMU_ONE, EMU_TWO) EMU_FUNCTION(c, EMU_ONE, EMU_TWO)

// clang-format off
EMU_UNARY(fabs, sqrt, cbrt) EMU_UNARY(floor, ceil, trunc) EMU_UNARY(rint, nearbyint, round)
EMU_UNARY(exp, exp2, expm1) EMU_UNARY(log, log2, log10) EMU_UNARY(log1p, erf, erfc)
EMU_UNARY(sin, cos, tan) EMU_UNARY(asin, acos, atan)
EMU_UNARY(sinh, cosh, tanh) EMU_UNARY(asinh, acosh, atanh)
EMU_BINARY(pow, hypot, atan2) EMU_BINARY(copysign, fmin, fmax) EMU_BINARY(fmod, remainder, nextafter)
EMU_FUNCTION(ldexp, EMU_ONE, EMU_SCALED) EMU_FUNCTION(scalbn, EMU_ONE, EMU_SCALED)
EMU_FUNCTION(frexp, EMU_ONE, EMU_SPLIT) EMU_FUNCTION(ilogb, EMU_INT, EMU_ONE)
EMU_FUNCTION(sincos, EMU_VOID, EMU_BOTH)

inline f64 rsqrt(f64 x) { return 1 / sqrt(x); }
inline f32 rsqrtf(f32 x) { return 1 / sqrtf(x); }
inline f32 tw_rsqrt_of_normal(f32 x) { return rsqrtf(fabsf(x) < 0x1p-126f ? 0 * x : x); }
inline f32 tw_rcp(f32 x) { return 1 / x; }

/* UBSan's checks report here, so that they are faults like any other and need no library. */
struct emu_location { const char *file; u32 line; };
#define EMU_UNDEFINED(check, what)                                                                 \
    void emu_##check(const emu_location *at) __asm__("__ubsan_handle_" #check);                    \
    void emu_##check(const emu_location *at) { emu_runtime.undefined(what, (int)at->line); }
EMU_UNDEFINED(add_overflow, "a signed sum overflows")
EMU_UNDEFINED(sub_overflow, "a signed difference overflows")
EMU_UNDEFINED(mul_overflow, "a signed product overflows")
EMU_UNDEFINED(negate_overflow, "a negation overflows")
EMU_UNDEFINED(divrem_overflow, "an integer division has no result")
EMU_UNDEFINED(shift_out_of_bounds, "a shift is too far")
EMU_UNDEFINED(out_of_bounds, "a subscript leaves a local array")
// clang-format on
