/* Pairs of rows compared along a long axis, by counts of bits, min/plus or squared differences,
 * with a formula after the sums. All values are whole numbers, so every order gives the same
 * result. */
#include "base/numbers.h"
#include "tests/support/draw_script.h"

#define ONE_OF(d, ...)                                                                             \
    ((const char *[]){__VA_ARGS__}[draw_below(d, TW_COUNT(((const char *[]){__VA_ARGS__})))])

typedef struct {
    drawing *d;
    draw_indices pair, depth;
    const char *rows[2], *columns[2]; /* elements of the operands */
} pairing;

static const char *draw_count(const pairing *p)
{
    drawing *d = p->d;
    const char *a = p->rows[draw_below(d, 2)], *b = p->columns[draw_below(d, 2)];
    char k = p->depth.at[0];
    if (draw_one_in(d, 5))
        return draw_format(d, "sum[%c where %c != 3](%s < %s)", k, k, a, b);
    /* The product spreads the small data over all the bits. */
    if (draw_one_in(d, 3))
        a = draw_format(d, "(%s * 0x1e3779b97f4a7c15)", a);
    return draw_one_in(d, 3) ? draw_format(d, "sum[%c](popcount(xor(%s, %s)))", k, a, b)
                             : draw_format(d, "sum[%c](popcount(%s %s %s))", k, a,
                                           ONE_OF(d, "&", "&", "|", "& ~"), b);
}

static const char *draw_distance(const pairing *p)
{
    drawing *d = p->d;
    const char *a = p->rows[draw_below(d, 2)], *b = p->columns[draw_below(d, 2)];
    char k = p->depth.at[0];
    return draw_one_in(d, 2) ? draw_format(d, "sum[%c]((%s - %s)^2)", k, a, b)
                             : draw_format(d, "%s[%c](%s + %s)", ONE_OF(d, "min", "max"), k, a, b);
}

/* Some of the sums get names, and may then be read twice. */
static const char *draw_pair_formula(const pairing *p, bool counts)
{
    drawing *d = p->d;
    const char *formula = "1";
    for (int left = counts ? 1 + draw_below(d, 4) : 1; left > 0; left--) {
        const char *sum = counts ? draw_count(p) : draw_distance(p);
        if (!draw_one_in(d, 3)) {
            const char *name = draw_subscripted(d, draw_format(d, "part%d", left), p->pair);
            tw_text_format(&d->equations, "  %s = %s\n", name, sum);
            sum = draw_one_in(d, 2) ? name : draw_format(d, "max(%s, 9 - %s)", name, name);
        }
        formula = draw_format(d, "abs(%s %s %s)", sum, ONE_OF(d, "+", "-"), formula);
    }
    return formula;
}

static void draw_reader(const pairing *p, const char *formula, bool counts)
{
    drawing *d = p->d;
    char i = p->pair.at[0], j = p->pair.at[1];
    const char *order = draw_format(d, "%c %s %c + %d", i, ONE_OF(d, "<", "<", "<=", ">", ">="), j,
                                    draw_below(d, 2) * draw_below(d, 4));
    int kind = !counts && draw_one_in(d, 2) ? 1 : draw_below(d, 3);
    if (kind == 0) {
        tw_text_format(&d->equations, "  %s = %s%s\n",
                       draw_element(d, TW_F64, draw_shuffle(d, p->pair), false), formula,
                       draw_one_in(d, 3) ? draw_format(d, " where %s", order) : "");
    } else if (kind == 1) {
        tw_text_format(&d->equations, "  %s = %s[%c](%s)\n",
                       draw_element(d, TW_F64, (draw_indices){1, {i}}, false),
                       ONE_OF(d, "min", "max", "argmin"), j, formula);
    } else {
        const char *list = draw_format(d, "T%d", d->tensor_count++);
        const char *score = draw_subscripted(d, "score", p->pair);
        tw_text_format(&d->tensors, "  %s: f64[*]\n", list);
        tw_text_format(&d->equations, "  %s = %s\n  emit %s = %s where %s and i64(%s) %% 3 == 0\n",
                       score, formula, list, score, order, score);
    }
}

void draw_algebras(drawing *d)
{
    static const tw_type words[] = {TW_U64, TW_I64, TW_I64, TW_U32, TW_I32, TW_U8};
    bool counts = !draw_one_in(d, 3);
    pairing p = {.d = d, .pair = draw_new_indices(d, 2)};
    p.depth = draw_new_indices(d, 1);
    d->type = counts ? words[draw_below(d, TW_COUNT(words))] : tw_types[d->type].part;
    d->result.fractions = d->result.only_assigns = false;
    for (int k = 0; k < 2; k++)
        d->extents[(int)p.pair.at[k]] = (k || counts ? 30 : 60) + draw_below(d, 30);
    d->extents[(int)p.depth.at[0]] = 9 + draw_below(d, counts ? 90 : 30);
    for (int k = 0; k < 4; k++) {
        draw_indices axes = {2, {p.pair.at[k / 2], p.depth.at[0]}};
        (k / 2 ? p.columns : p.rows)[k % 2] =
            draw_element(d, d->type, draw_shuffle(d, axes), false);
    }
    draw_reader(&p, draw_pair_formula(&p, counts), counts);
}
