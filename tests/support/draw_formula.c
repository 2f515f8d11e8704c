/* The parts of a random spec. */
#include "tests/support/draw_formula.h"

#include <assert.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/numbers.h"

int draw_below(drawing *d, int limit)
{
    return (int)tw_random_below(&d->random, limit);
}

bool draw_one_in(drawing *d, int count)
{
    return draw_below(d, count) == 0;
}

const char *draw_format(drawing *d, const char *format, ...)
{
    char text[8192];
    va_list args;
    va_start(args, format);
    int length = vsnprintf(text, sizeof text, format, args);
    va_end(args);
    assert(length < (int)sizeof text);
    return tw_arena_string(&d->arena, text, (size_t)length);
}

draw_indices draw_new_indices(drawing *d, int count)
{
    draw_indices indices = {.count = count};
    for (int k = 0; k < count; k++)
        indices.at[k] = (char)('a' + d->index_count++);
    assert(d->index_count <= DRAW_MAX_INDICES);
    return indices;
}

draw_indices draw_join(draw_indices a, draw_indices b)
{
    assert(a.count + b.count <= DRAW_MAX_INDICES);
    for (int k = 0; k < b.count; k++)
        a.at[a.count++] = b.at[k];
    return a;
}

draw_indices draw_shuffle(drawing *d, draw_indices indices)
{
    for (int k = 1; k < indices.count; k++) {
        int other = draw_below(d, k + 1);
        char held = indices.at[k];
        indices.at[k] = indices.at[other];
        indices.at[other] = held;
    }
    return indices;
}

draw_indices draw_subset(drawing *d, draw_indices indices)
{
    draw_indices subset = {0};
    bool whole = draw_one_in(d, 2);
    for (int k = 0; k < indices.count; k++)
        if (whole || draw_one_in(d, 2))
            subset.at[subset.count++] = indices.at[k];
    return draw_one_in(d, 2) ? subset : draw_shuffle(d, subset);
}

double draw_volume(const drawing *d, draw_indices indices)
{
    double volume = 1;
    for (int k = 0; k < indices.count; k++)
        volume *= (double)d->extents[(int)indices.at[k]];
    return volume;
}

void draw_extents(drawing *d, draw_indices indices, double volume)
{
    static const int usual[] = {1, 2, 3, 4, 5, 7, 8, 9, 13, 16, 17, 24, 31, 32, 48, 64};
    for (int k = 0; k < indices.count; k++) {
        int extent = usual[draw_below(d, TW_COUNT(usual))];
        if (draw_one_in(d, indices.count <= 3 ? 2 : 4))
            extent = 20 + draw_below(d, 131);
        if (indices.count <= 2 && draw_one_in(d, 4))
            extent = 150 + draw_below(d, 5000);
        d->extents[(int)indices.at[k]] = extent;
    }
    /* Shrinking at random leaves a few axes long. */
    while (draw_volume(d, indices) > volume) {
        int64_t *extent = &d->extents[(int)indices.at[draw_below(d, indices.count)]];
        if (*extent > 3 || draw_one_in(d, 16))
            *extent = (*extent + 1) / 2;
    }
    if (indices.count && draw_one_in(d, 30))
        d->extents[(int)indices.at[draw_below(d, indices.count)]] = 0;
}

const char *draw_list(drawing *d, draw_indices indices)
{
    const char *text = "";
    for (int k = 0; k < indices.count; k++)
        text = draw_format(d, "%s%s%c", text, k ? "," : "", indices.at[k]);
    return text;
}

const char *draw_ranges(drawing *d, draw_indices indices)
{
    const char *text = "";
    for (int k = 0; k < indices.count; k++) {
        int64_t extent = d->extents[(int)indices.at[k]];
        int low = extent > 2 && draw_one_in(d, 3) ? draw_below(d, 3) : 0;
        int64_t high = extent - (extent > 1 && draw_one_in(d, 3));
        text = draw_format(d, "%s%s%d <= %c < %" PRId64, text, k ? ", " : "", low, indices.at[k],
                           high);
    }
    return text;
}

const char *draw_subscripted(drawing *d, const char *name, draw_indices indices)
{
    return indices.count ? draw_format(d, "%s[%s]", name, draw_list(d, indices)) : name;
}

tw_type draw_type(drawing *d)
{
    /* A u64 would make small negative numbers huge, so it meets no float. */
    static const tw_type among_floats[] = {TW_F32,  TW_F64, TW_F32, TW_F64, TW_C64,
                                           TW_C128, TW_U8,  TW_I32, TW_U32, TW_I64};
    if (!d->mixed || draw_one_in(d, 2))
        return d->type;
    if (tw_type_is_integer(d->type))
        return (tw_type)(TW_U8 + draw_below(d, TW_TYPE_COUNT - TW_U8));
    return among_floats[draw_below(d, TW_COUNT(among_floats))];
}

static const char *declare(drawing *d, tw_type type, int rank, const int64_t *extents,
                           const char *attribute)
{
    const char *name = draw_format(d, "T%d", d->tensor_count++);
    tw_text_format(&d->tensors, "  %s: %s", name, tw_types[type].name);
    for (int axis = 0; axis < rank; axis++)
        tw_text_format(&d->tensors, "%s%" PRId64, axis ? ", " : "[", extents[axis]);
    tw_text_format(&d->tensors, "%s%s\n", rank ? "]" : "", attribute);
    return name;
}

const char *draw_declare(drawing *d, tw_type type, draw_indices indices, const char *attribute)
{
    int64_t extents[DRAW_MAX_INDICES];
    for (int k = 0; k < indices.count; k++)
        extents[k] = d->extents[(int)indices.at[k]];
    return declare(d, type, indices.count, extents, attribute);
}

const char *draw_element(drawing *d, tw_type type, draw_indices indices, bool affine)
{
    if (!affine || !indices.count)
        return draw_subscripted(d, draw_declare(d, type, indices, ""), indices);
    int64_t extents[DRAW_MAX_INDICES];
    const char *list = "";
    int widened = 0;
    for (int k = 0; k < indices.count; k++) {
        int64_t extent = d->extents[(int)indices.at[k]];
        const char *subscript = draw_format(d, "%c", indices.at[k]);
        int twist = draw_below(d, indices.count + 3);
        if ((twist == 1 || twist == 2) && ++widened > 2)
            twist = 0;
        if (twist == 0)
            subscript = draw_format(d, "%" PRId64 " - %s", extent - 1, subscript);
        if (twist == 1)
            subscript = draw_format(d, "2*%s + 1", subscript);
        if (twist == 2)
            subscript = draw_format(d, "%s + 1", subscript);
        extents[k] = twist == 1 ? 2 * extent : twist == 2 ? extent + 2 : extent;
        list = draw_format(d, "%s%s%s", list, k ? ", " : "", subscript);
    }
    return draw_format(d, "%s[%s]", declare(d, type, indices.count, extents, ""), list);
}

static tw_kind wider(tw_kind a, tw_kind b)
{
    return a > b ? a : b;
}

draw_term draw_data(const drawing *d, const char *text, tw_type type)
{
    double size = (tw_type_is_complex(type) ? 2 : 1) * d->result.limit;
    bool whole = !d->result.fractions || tw_type_is_integer(type);
    return (draw_term){text, wider(tw_types[type].kind, TW_KIND_SIGNED), size,
                       whole ? 0 : d->rounding * size};
}

draw_term draw_input(drawing *d, draw_indices indices)
{
    tw_type type = draw_type(d);
    return draw_data(d, draw_element(d, type, indices, d->affine), type);
}

/* Allows for `count` roundings, on both sides of the comparison. */
static draw_term rounded(const drawing *d, draw_term term, double count)
{
    if (!tw_type_is_integer(d->type) && (term.error > 0 || term.size * d->rounding >= 1))
        term.error += 2 * count * d->rounding * term.size;
    return term;
}

draw_term draw_add(drawing *d, draw_term a, const char *sign, draw_term b)
{
    const char *text = draw_format(d, "(%s %s %s)", a.text, sign, b.text);
    return rounded(d, (draw_term){text, wider(a.kind, b.kind), a.size + b.size, a.error + b.error},
                   1);
}

draw_term draw_multiply(drawing *d, draw_term a, draw_term b)
{
    draw_term product = {draw_format(d, "%s * %s", a.text, b.text), wider(a.kind, b.kind),
                         a.size * b.size, a.size * b.error + a.error * (b.size + b.error)};
    return rounded(d, product, 3);
}

draw_term draw_summed(const drawing *d, draw_term term, double count)
{
    term.size *= count;
    term.error *= count;
    /* Rounding errors partly cancel, so in a long sum they grow as the root of its length. */
    return rounded(d, term, fmin(count, 8 * sqrt(count)));
}

/* How a form's bounds follow from the sums of those of its operands. */
typedef enum {
    LINEAR,  /* no larger than the sum */
    PRODUCT, /* of two operands, or of one with itself */
    STEP,    /* jumps, so its operands must be exact; a whole number, at most 2 * sum + 255 */
    SMOOTH   /* rounds; its slope is at most 2, and its size at most sum + 3 */
} growth;

enum { INTEGERS = 1 << TW_KIND_SIGNED, REALS = 1 << TW_KIND_REAL, ORDERED = INTEGERS | REALS };
enum { FLOATS = REALS | 1 << TW_KIND_COMPLEX, NUMBERS = INTEGERS | FLOATS, SAME = -1 };

typedef struct {
    const char *pattern; /* $ is the first operand, @ the second, and % a real type */
    growth growth;
    int takes; /* a set of kinds */
    int gives; /* a kind, or SAME */
} form;

static const form forms[] = {
    {"($ + @)", LINEAR, NUMBERS, SAME},
    {"($ - @)", LINEAR, NUMBERS, SAME},
    {"(@ - $)", LINEAR, NUMBERS, SAME},
    {"(-$)", LINEAR, NUMBERS, SAME},
    {"conj($)", LINEAR, FLOATS, SAME},
    {"real($)", LINEAR, FLOATS, TW_KIND_REAL},
    {"imag($)", LINEAR, FLOATS, TW_KIND_REAL},
    {"complex($, @)", LINEAR, REALS, TW_KIND_COMPLEX},
    {"abs($)", LINEAR, ORDERED, SAME},
    {"min($, @)", LINEAR, ORDERED, SAME},
    {"max($, @)", LINEAR, ORDERED, SAME},
    {"%($)", LINEAR, ORDERED, TW_KIND_REAL},
    {"($ * @)", PRODUCT, NUMBERS, SAME},
    {"(@ * $)", PRODUCT, NUMBERS, SAME},
    {"($ ** 2)", PRODUCT, NUMBERS, SAME},
    {"abs2($)", PRODUCT, FLOATS, TW_KIND_REAL},
    {"if($ < @, $, 2 * @)", STEP, ORDERED, SAME},
    {"if(@ >= 1 and $ != 0, 3, $)", STEP, ORDERED, SAME},
    {"if(not $ > 0 or @ == 2, @, -$)", STEP, ORDERED, SAME},
    {"($ <= @)", STEP, ORDERED, TW_KIND_SIGNED},
    {"($ == @)", STEP, NUMBERS, TW_KIND_SIGNED},
    {"sign($)", STEP, ORDERED, SAME},
    {"floor($ / 3)", STEP, REALS, SAME},
    {"ceil($ / 4)", STEP, REALS, SAME},
    {"round($ / 2)", STEP, REALS, SAME},
    {"i32($ / 2)", STEP, REALS, TW_KIND_SIGNED},
    {"i64($)", STEP, ORDERED, TW_KIND_SIGNED},
    {"u8($)", STEP, ORDERED, TW_KIND_SIGNED},
    {"($ & @)", STEP, INTEGERS, SAME},
    {"($ | ~@)", STEP, INTEGERS, SAME},
    {"xor($, @)", STEP, INTEGERS, SAME},
    {"($ << 1)", STEP, INTEGERS, SAME},
    {"($ >> 2)", STEP, INTEGERS, SAME},
    {"popcount($)", STEP, INTEGERS, SAME},
    {"($ / 3)", SMOOTH, FLOATS, SAME},
    {"(0.1 * $)", SMOOTH, FLOATS, SAME},
    {"(0.3j * $)", SMOOTH, FLOATS, TW_KIND_COMPLEX},
    {"abs($)", SMOOTH, FLOATS, TW_KIND_REAL},
    {"rcp(1 + abs($))", SMOOTH, FLOATS, TW_KIND_REAL},
    {"(2 / (1 + abs($)))", SMOOTH, REALS, SAME},
    {"sqrt(1 + abs($))", SMOOTH, REALS, SAME},
    {"rsqrt(1 + abs($))", SMOOTH, REALS, SAME},
    {"exp(-abs($))", SMOOTH, REALS, SAME},
    {"log(1 + abs($))", SMOOTH, REALS, SAME},
    {"((1 + abs($)) ^ 0.75)", SMOOTH, REALS, SAME},
    {"sin($)", SMOOTH, REALS, SAME},
    {"cos($)", SMOOTH, REALS, SAME},
    {"tanh($)", SMOOTH, REALS, SAME},
    {"erf($)", SMOOTH, REALS, SAME},
    {"atan2($, 1 + abs(@))", SMOOTH, REALS, SAME},
};

static bool accepts(const drawing *d, const form *f, draw_term a, draw_term b)
{
    bool gives_float = f->gives == TW_KIND_REAL || f->gives == TW_KIND_COMPLEX;
    return f->takes & 1 << wider(a.kind, b.kind) && (f->growth != STEP || a.error + b.error == 0) &&
           !(gives_float && tw_type_is_integer(d->type));
}

static draw_term apply(drawing *d, const form *f, draw_term a, draw_term b)
{
    draw_term term = {"", wider(a.kind, b.kind), a.size + b.size, a.error + b.error};
    if (f->growth == PRODUCT)
        term = draw_multiply(d, a, b);
    if (f->growth == STEP)
        term.size = 2 * term.size + 255;
    if (f->growth == SMOOTH) {
        term.size += 3;
        term.error = 2 * term.error + 16 * d->rounding * term.size;
    }
    term.kind = f->gives == SAME ? term.kind : (tw_kind)f->gives;
    term.text = "";
    for (const char *at = f->pattern; *at; at++) {
        const char *piece = *at == '$'   ? a.text
                            : *at == '@' ? b.text
                            : *at == '%' ? tw_types[tw_types[d->type].part].name
                                         : draw_format(d, "%c", *at);
        term.text = draw_format(d, "%s%s", term.text, piece);
    }
    return rounded(d, term, 1);
}

static draw_term draw_operand(drawing *d, draw_indices indices)
{
    int choice = draw_below(d, 6);
    if (choice == 0)
        return (draw_term){draw_format(d, "%d", 1 + draw_below(d, 3)), TW_KIND_SIGNED, 3, 0};
    if (choice == 1 && indices.count) {
        char index = indices.at[draw_below(d, indices.count)];
        return (draw_term){draw_format(d, "%c", index), TW_KIND_SIGNED,
                           (double)d->extents[(int)index], 0};
    }
    return draw_input(d, draw_subset(d, indices));
}

draw_term draw_formula(drawing *d, draw_term seed, draw_indices indices, int depth)
{
    for (int left = draw_below(d, depth + 1); left > 0; left--) {
        const form *f;
        do
            f = &forms[draw_below(d, draw_one_in(d, 4) ? 3 : TW_COUNT(forms))];
        while (!accepts(d, f, seed, seed));
        draw_term other = strchr(f->pattern, '@') ? draw_operand(d, indices) : seed;
        seed = apply(d, accepts(d, f, seed, other) ? f : &forms[0], seed, other);
    }
    return seed;
}
