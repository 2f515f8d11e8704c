/* Element types, casts, and the plain meaning of every operation. Floats are worked out in double
 * precision and then rounded to their type. Where the language is silent, results are NumPy's. */
#include "expr/value.h"

#include <assert.h>
#include <complex.h>
#include <math.h>
#include <string.h>

const tw_type_info tw_types[TW_TYPE_COUNT] = {
    [TW_F32] = {"f32", 4, TW_KIND_REAL, TW_F32},
    [TW_F64] = {"f64", 8, TW_KIND_REAL, TW_F64},
    [TW_C64] = {"c64", 8, TW_KIND_COMPLEX, TW_F32},
    [TW_C128] = {"c128", 16, TW_KIND_COMPLEX, TW_F64},
    [TW_U8] = {"u8", 1, TW_KIND_UNSIGNED, TW_U8},
    [TW_I32] = {"i32", 4, TW_KIND_SIGNED, TW_I32},
    [TW_U32] = {"u32", 4, TW_KIND_UNSIGNED, TW_U32},
    [TW_I64] = {"i64", 8, TW_KIND_SIGNED, TW_I64},
    [TW_U64] = {"u64", 8, TW_KIND_UNSIGNED, TW_U64},
};

/* Wraps to the type. */
static tw_value from_bits(tw_type type, uint64_t bits)
{
    int64_t integer = type == TW_U8    ? (uint8_t)bits
                      : type == TW_I32 ? (int32_t)bits
                      : type == TW_U32 ? (uint32_t)bits
                                       : (int64_t)bits;
    return (tw_value){.type = type, .integer = integer};
}

/* Rounds to the type. */
static tw_value from_parts(tw_type type, double real, double imag)
{
    bool single = tw_types[type].part == TW_F32;
    tw_value value = {.type = type, .real = single ? (float)real : real};
    if (tw_type_is_complex(type))
        value.imag = single ? (float)imag : imag;
    return value;
}

tw_value tw_value_load(tw_type type, const void *element)
{
    tw_value value = {.type = type};
    float singles[2] = {0};
    uint32_t word;
    switch (type) {
    case TW_C64:
        memcpy(&singles[1], (const char *)element + sizeof(float), sizeof(float));
        value.imag = singles[1];
        /* fall through */
    case TW_F32:
        memcpy(&singles[0], element, sizeof(float));
        value.real = singles[0];
        return value;
    case TW_C128:
        memcpy(&value.imag, (const char *)element + sizeof(double), sizeof(double));
        /* fall through */
    case TW_F64:
        memcpy(&value.real, element, sizeof(double));
        return value;
    case TW_U8:
        return from_bits(type, *(const uint8_t *)element);
    case TW_I32:
    case TW_U32:
        memcpy(&word, element, sizeof word);
        return from_bits(type, word);
    default:
        memcpy(&value.integer, element, sizeof value.integer);
        return value;
    }
}

void tw_value_store(tw_value value, void *element)
{
    size_t size = (size_t)tw_types[value.type].size;
    if (tw_types[value.type].part == TW_F32)
        memcpy(element, (float[]){(float)value.real, (float)value.imag}, size);
    else if (!tw_type_is_integer(value.type))
        memcpy(element, (double[]){value.real, value.imag}, size);
    else if (size == sizeof(uint8_t))
        *(uint8_t *)element = (uint8_t)value.integer;
    else if (size == sizeof(uint32_t))
        memcpy(element, &(uint32_t){(uint32_t)value.integer}, size);
    else
        memcpy(element, &value.integer, size);
}

static tw_value saturate(double real, tw_type type)
{
    bool is_signed = tw_types[type].kind == TW_KIND_SIGNED;
    uint64_t greatest = UINT64_MAX >> (64 - 8 * tw_types[type].size + is_signed);
    double limit = 2 * (double)((greatest >> 1) + 1); /* greatest + 1, exactly */
    if (isnan(real))
        return from_bits(type, 0);
    if (real >= limit)
        return from_bits(type, greatest);
    if (!is_signed)
        return from_bits(type, real <= 0 ? 0 : (uint64_t)real);
    return from_bits(type, real <= -limit ? ~greatest : (uint64_t)(int64_t)real);
}

tw_value tw_value_cast(tw_value value, tw_type type)
{
    if (!tw_type_is_integer(value.type))
        return tw_type_is_integer(type) ? saturate(value.real, type)
                                        : from_parts(type, value.real, value.imag);
    uint64_t bits = (uint64_t)value.integer;
    if (tw_type_is_integer(type))
        return from_bits(type, bits);
    /* Going through a double would round twice. */
    if (tw_types[type].part == TW_F32)
        return from_parts(type, value.type == TW_U64 ? (float)bits : (float)value.integer, 0);
    return from_parts(type, value.type == TW_U64 ? (double)bits : (double)value.integer, 0);
}

/* Complex numbers are ordered by real part, then imaginary. */
static bool is_less(const tw_value *a, const tw_value *b)
{
    if (a->type == TW_U64)
        return (uint64_t)a->integer < (uint64_t)b->integer;
    return a->integer < b->integer || a->real < b->real ||
           (a->real == b->real && a->imag < b->imag);
}

static bool is_equal(const tw_value *a, const tw_value *b)
{
    return a->integer == b->integer && a->real == b->real && a->imag == b->imag;
}

static bool is_nan(const tw_value *a)
{
    return isnan(a->real) || isnan(a->imag);
}

static bool test(tw_op op, const tw_value *args)
{
    switch (op) {
    case TW_OP_LT:
        return is_less(&args[0], &args[1]);
    case TW_OP_LE:
        return is_less(&args[0], &args[1]) || is_equal(&args[0], &args[1]);
    case TW_OP_GT:
        return is_less(&args[1], &args[0]);
    case TW_OP_GE:
        return is_less(&args[1], &args[0]) || is_equal(&args[0], &args[1]);
    case TW_OP_EQ:
        return is_equal(&args[0], &args[1]);
    case TW_OP_NE:
        return !is_equal(&args[0], &args[1]);
    case TW_OP_NOT:
        return is_equal(&args[0], &(tw_value){0});
    default:
        assert(op == TW_OP_ISNAN);
        return is_nan(&args[0]);
    }
}

static uint64_t integer_power(uint64_t base, uint64_t exponent)
{
    uint64_t power = 1;
    for (; exponent; exponent /= 2, base *= base)
        if (exponent % 2)
            power *= base;
    return power;
}

static uint64_t integer_floor_divide(uint64_t a, uint64_t b, bool is_signed)
{
    if (!is_signed)
        return a / b;
    int64_t x = (int64_t)a, y = (int64_t)b;
    if (y == -1)
        return -a; /* The least integer wraps. */
    return (uint64_t)(x / y - (x % y != 0 && (x < 0) != (y < 0)));
}

static uint64_t apply_integer(tw_op op, uint64_t a, uint64_t b, bool is_signed)
{
    uint64_t fill = is_signed && (int64_t)a < 0 ? UINT64_MAX : 0; /* the sign, in every bit */
    switch (op) {
    case TW_OP_NEG:
        return -a;
    case TW_OP_ADD:
        return a + b;
    case TW_OP_SUB:
        return a - b;
    case TW_OP_MUL:
        return a * b;
    case TW_OP_FLOOR_DIV:
        return integer_floor_divide(a, b, is_signed);
    case TW_OP_MOD:
        return a - b * integer_floor_divide(a, b, is_signed);
    case TW_OP_POW:
        return integer_power(a, b);
    case TW_OP_BIT_AND:
        return a & b;
    case TW_OP_BIT_OR:
        return a | b;
    case TW_OP_BIT_NOT:
        return ~a;
    case TW_OP_XOR:
        return a ^ b;
    case TW_OP_SHIFT_LEFT:
        return b < 64 ? a << b : 0;
    case TW_OP_SHIFT_RIGHT:
        return b < 64 ? ((a ^ fill) >> b) ^ fill : fill;
    case TW_OP_POPCOUNT:
        return (uint64_t)__builtin_popcountll(a);
    case TW_OP_ABS:
        return fill ? -a : a;
    case TW_OP_ABS2:
        return a * a;
    case TW_OP_SIGN:
        return fill | (a != 0);
    case TW_OP_IMAG:
        return 0;
    default:
        assert(op == TW_OP_FLOOR || op == TW_OP_CEIL || op == TW_OP_ROUND || op == TW_OP_CONJ ||
               op == TW_OP_REAL);
        return a;
    }
}

/* Takes the sign of the divisor. */
static double real_modulo(double a, double b)
{
    double rest = fmod(a, b);
    if (rest == 0)
        return copysign(0, b);
    return (rest < 0) != (b < 0) ? rest + b : rest;
}

/* Agrees with real_modulo, which floor(a / b) does not: 1 // 0.1 is 9. */
static double real_floor_divide(double a, double b)
{
    if (b == 0)
        return a / b;
    double rest = fmod(a, b);
    double quotient = round((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0));
    return quotient == 0 ? copysign(0, a / b) : quotient;
}

static double real_power(double base, const tw_value *exponent)
{
    if (!tw_type_is_integer(exponent->type))
        return pow(base, exponent->real);
    /* As a double, a huge exponent would lose its parity. */
    double power = pow(fabs(base), tw_value_cast(*exponent, TW_F64).real);
    return exponent->integer % 2 ? copysign(power, base) : power;
}

static double (*const real_functions[TW_OP_COUNT])(double) = {
    [TW_OP_ABS] = fabs,  [TW_OP_FLOOR] = floor, [TW_OP_CEIL] = ceil, [TW_OP_ROUND] = nearbyint,
    [TW_OP_SQRT] = sqrt, [TW_OP_CBRT] = cbrt,   [TW_OP_EXP] = exp,   [TW_OP_EXPM1] = expm1,
    [TW_OP_LOG] = log,   [TW_OP_LOG1P] = log1p, [TW_OP_LOG2] = log2, [TW_OP_LOG10] = log10,
    [TW_OP_SIN] = sin,   [TW_OP_COS] = cos,     [TW_OP_TAN] = tan,   [TW_OP_ASIN] = asin,
    [TW_OP_ACOS] = acos, [TW_OP_ATAN] = atan,   [TW_OP_SINH] = sinh, [TW_OP_COSH] = cosh,
    [TW_OP_TANH] = tanh, [TW_OP_ERF] = erf,     [TW_OP_ERFC] = erfc,
};

static double apply_real(tw_op op, const tw_value *args)
{
    double a = args[0].real;
    switch (op) {
    case TW_OP_NEG:
        return -a;
    case TW_OP_ADD:
        return a + args[1].real;
    case TW_OP_SUB:
        return a - args[1].real;
    case TW_OP_MUL:
        return a * args[1].real;
    case TW_OP_DIV:
        return a / args[1].real;
    case TW_OP_FLOOR_DIV:
        return real_floor_divide(a, args[1].real);
    case TW_OP_MOD:
        return real_modulo(a, args[1].real);
    case TW_OP_POW:
        return real_power(a, &args[1]);
    case TW_OP_ATAN2:
        return atan2(a, args[1].real);
    case TW_OP_SIGN:
        return isnan(a) ? a : (a > 0) - (a < 0);
    case TW_OP_CONJ:
    case TW_OP_REAL:
        return a;
    case TW_OP_IMAG:
        return 0;
    case TW_OP_ABS2:
        return a * a;
    case TW_OP_RSQRT:
        return 1 / sqrt(a);
    case TW_OP_RCP:
        return 1 / a;
    default:
        assert(real_functions[op]);
        return real_functions[op](a);
    }
}

static double complex as_complex(const tw_value *value)
{
    return __builtin_complex(value->real, value->imag);
}

/* The schoolbook product. C's own would turn some NaNs back into infinities. */
static double complex complex_multiply(double complex a, double complex b)
{
    return __builtin_complex(creal(a) * creal(b) - cimag(a) * cimag(b),
                             creal(a) * cimag(b) + cimag(a) * creal(b));
}

static double complex complex_power(double complex base, const tw_value *exponent)
{
    enum { MOST_BY_MULTIPLYING = 100 };
    tw_value wide = tw_value_cast(*exponent, TW_C128);
    if (wide.imag != 0 || wide.real != floor(wide.real) || fabs(wide.real) > MOST_BY_MULTIPLYING)
        return base == 0 && wide.real > 0 ? 0 : cpow(base, as_complex(&wide));
    double complex power = wide.real == 0 ? 1 : base;
    for (int count = (int)fabs(wide.real); count > 1; count--)
        power = complex_multiply(power, base);
    return wide.real < 0 ? 1 / power : power;
}

static double complex apply_complex(tw_op op, const tw_value *args)
{
    double complex a = as_complex(&args[0]);
    switch (op) {
    case TW_OP_NEG:
        return -a;
    case TW_OP_ADD:
        return a + as_complex(&args[1]);
    case TW_OP_SUB:
        return a - as_complex(&args[1]);
    case TW_OP_MUL:
        return complex_multiply(a, as_complex(&args[1]));
    case TW_OP_DIV:
        return a / as_complex(&args[1]);
    case TW_OP_POW:
        return complex_power(a, &args[1]);
    case TW_OP_ABS:
        return cabs(a);
    case TW_OP_ABS2:
        return creal(a) * creal(a) + cimag(a) * cimag(a);
    case TW_OP_SIGN:
        return a == 0 ? 0 : a / cabs(a);
    case TW_OP_ROUND:
        return __builtin_complex(nearbyint(creal(a)), nearbyint(cimag(a)));
    case TW_OP_CONJ:
        return conj(a);
    case TW_OP_REAL:
        return creal(a);
    case TW_OP_IMAG:
        return cimag(a);
    case TW_OP_SQRT:
        return csqrt(a);
    case TW_OP_RCP:
        return 1 / a;
    case TW_OP_EXP:
        return cexp(a);
    default:
        assert(op == TW_OP_LOG);
        return clog(a);
    }
}

static const char *apply_arithmetic(tw_op op, tw_type type, const tw_value *args, tw_value *result)
{
    tw_kind kind = tw_types[args[0].type].kind;
    if (kind == TW_KIND_REAL) {
        *result = from_parts(type, apply_real(op, args), 0);
    } else if (kind == TW_KIND_COMPLEX) {
        double complex z = apply_complex(op, args);
        *result = from_parts(type, creal(z), cimag(z));
    } else {
        int64_t b = tw_ops[op].arity > 1 ? args[1].integer : 0;
        if ((op == TW_OP_FLOOR_DIV || op == TW_OP_MOD) && b == 0)
            return "integer division by zero";
        if (op == TW_OP_POW && args[1].type != TW_U64 && b < 0)
            return "an integer to a negative power";
        *result = from_bits(type, apply_integer(op, (uint64_t)args[0].integer, (uint64_t)b,
                                                kind == TW_KIND_SIGNED));
    }
    return NULL;
}

static tw_value lower_pair(const tw_value *args)
{
    double a = args[0].real, b = args[1].real;
    bool ties = a == b || (isnan(a) && isnan(b));
    return args[ties ? args[1].imag < args[0].imag : isnan(b) || b < a];
}

static tw_value log_add(tw_type type, const tw_value *args)
{
    bool rises = args[0].real < args[1].real;
    tw_value high = args[rises], low = args[!rises];
    double scale = low.real == high.real ? 1 : exp(low.real - high.real);
    return from_parts(type, high.real, high.imag + low.imag * scale);
}

const char *tw_value_apply(tw_op op, tw_type type, const tw_value *args, tw_value *result)
{
    assert(op >= TW_OP_CAST);
    if (op == TW_OP_CAST)
        *result = tw_value_cast(args[0], type);
    else if ((op >= TW_OP_LT && op <= TW_OP_NOT) || op == TW_OP_ISNAN)
        *result = from_bits(type, test(op, args));
    else if (op == TW_OP_MIN)
        *result = args[is_nan(&args[1]) || is_less(&args[1], &args[0])];
    else if (op == TW_OP_MAX)
        *result = args[is_nan(&args[1]) || is_less(&args[0], &args[1])];
    else if (op == TW_OP_COMPLEX)
        *result = from_parts(type, args[0].real, args[1].real);
    else if (op >= TW_OP_LOWER)
        *result = op == TW_OP_LOWER ? lower_pair(args) : log_add(type, args);
    else
        return apply_arithmetic(op, type, args, result);
    return NULL;
}
