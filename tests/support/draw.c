/* The families of random specs. */
#include "tests/support/draw.h"

#include <inttypes.h>
#include <math.h>

#include "base/numbers.h"
#include "tests/support/draw_script.h"

/* The evaluator's share of a case stays near the compiler's. */
static const double most_terms = 1.5e6, most_elements = 2e5;

static void add_line(drawing *d, const char *target, const char *sign, draw_term value,
                     const char *suffix)
{
    tw_text_format(&d->equations, "  %s %s %s%s\n", target, sign, value.text, suffix);
}

static void allow(drawing *d, draw_term result)
{
    d->result.tolerance = fmax(d->result.tolerance, result.error);
}

/* Assigns, adds or subtracts `value` to an element of an output. */
static void update(drawing *d, const char *target, tw_type type, draw_term value,
                   const char *suffix)
{
    static const char *const signs[] = {"=", "=", "+=", "-="};
    int sign = draw_below(d, TW_COUNT(signs));
    d->result.only_assigns &= sign < 2;
    add_line(d, target, signs[sign], value, suffix);
    allow(d, draw_add(d, value, "+", draw_data(d, target, type)));
}

/* A type that takes `value` without a cast. */
static tw_type type_for(drawing *d, draw_term value)
{
    tw_type type = draw_type(d);
    if (tw_type_is_integer(type) && (value.kind >= TW_KIND_REAL || value.error > 0))
        type = d->type;
    if (value.kind == TW_KIND_COMPLEX)
        return tw_types[type].part == TW_F32 ? TW_C64 : TW_C128;
    return type;
}

static void write_output(drawing *d, draw_indices indices, draw_term value)
{
    bool ranged = indices.count && d->affine && draw_one_in(d, 2);
    const char *suffix = ranged ? draw_format(d, " for %s", draw_ranges(d, indices)) : "";
    tw_type type = type_for(d, value);
    update(d, draw_element(d, type, indices, ranged), type, value, suffix);
}

static draw_term write_temporary(drawing *d, const char *name, draw_indices indices,
                                 draw_term value)
{
    const char *element = draw_subscripted(d, name, indices);
    add_line(d, element, "=", value, "");
    value.text = element;
    return value;
}

static draw_term reduction_of(drawing *d, const char *reducer, draw_indices over, draw_term term)
{
    if (over.count) {
        const char *indices = d->affine ? draw_ranges(d, over) : draw_list(d, over);
        term.text = draw_format(d, "%s[%s](%s)", reducer, indices, term.text);
    }
    return term;
}

/* An operand of a contraction: shuffled, and perhaps along a diagonal or conjugated. */
static draw_term operand(drawing *d, draw_indices indices)
{
    if (indices.count && indices.count < 6 && draw_one_in(d, 10)) {
        draw_indices again = {1, {indices.at[draw_below(d, indices.count)]}};
        if (draw_volume(d, draw_join(indices, again)) <= most_terms)
            return draw_input(d, draw_shuffle(d, draw_join(indices, again)));
    }
    draw_term term = draw_input(d, draw_shuffle(d, indices));
    if (term.kind == TW_KIND_COMPLEX && draw_one_in(d, 3))
        term.text = draw_format(d, "conj(%s)", term.text);
    return term;
}

static draw_term scaled(drawing *d, draw_term term)
{
    int choice = draw_below(d, 8);
    if (choice == 0)
        return draw_multiply(d, (draw_term){"-2", TW_KIND_SIGNED, 2, 0}, term);
    if (choice == 1 && !tw_type_is_integer(d->type) && d->result.limit > 1)
        return draw_multiply(d, term, (draw_term){"0.3", TW_KIND_REAL, 0.3, d->rounding});
    return choice == 2 ? draw_multiply(d, draw_input(d, (draw_indices){0}), term) : term;
}

/* The product of new operands over `left` and `right`, summed over `shared`. */
static draw_term contract(drawing *d, draw_indices left, draw_indices right, draw_indices shared)
{
    draw_term a = operand(d, draw_join(left, shared));
    draw_term b = operand(d, draw_join(right, shared));
    return draw_summed(d, scaled(d, draw_multiply(d, a, b)), draw_volume(d, shared));
}

static draw_indices some_indices(drawing *d, int most)
{
    return draw_new_indices(d, draw_one_in(d, 7) ? 0 : 1 + draw_below(d, most));
}

static void draw_contraction(drawing *d)
{
    draw_indices left = some_indices(d, 3), right = some_indices(d, 3), shared = some_indices(d, 3);
    draw_indices batch = draw_new_indices(d, draw_one_in(d, 4));
    draw_indices lone = draw_new_indices(d, draw_one_in(d, 6)); /* summed in one operand only */
    draw_indices kept = draw_join(draw_join(left, right), batch);
    draw_indices all = draw_join(kept, draw_join(shared, lone));
    do
        draw_extents(d, all, most_terms);
    while (draw_volume(d, kept) > most_elements);

    bool trace =
        lone.count && draw_one_in(d, 2) &&
        draw_volume(d, draw_join(draw_join(left, shared), draw_join(lone, lone))) <= most_elements;
    left = draw_join(draw_join(left, batch), trace ? draw_join(lone, lone) : lone);
    draw_term value = contract(d, left, draw_join(right, batch), shared);
    value = draw_summed(d, value, draw_volume(d, lone));
    if (d->affine || (lone.count && !trace) || draw_one_in(d, 8))
        value = reduction_of(d, "sum", draw_join(shared, lone), value);
    write_output(d, draw_shuffle(d, kept), value);
}

/* One to three indices whose extents multiply to about `volume`. */
static draw_indices indices_of_volume(drawing *d, double volume, int multiple)
{
    draw_indices indices = draw_new_indices(d, draw_one_in(d, 2) ? 1 : 2 + draw_one_in(d, 4));
    for (int k = 0; k < indices.count; k++) {
        int left = indices.count - k;
        double share = left == 1 ? 1 : (0.5 + tw_random_unit(&d->random)) / left;
        int64_t extent = tw_round_up(tw_max(llround(pow(volume, share)), 2), multiple);
        d->extents[(int)indices.at[k]] = extent;
        volume = fmax(volume / (double)extent, 1);
    }
    return indices;
}

/* Mostly in double precision, which has tensor cores. Even extents allow wide accesses, and a long
 * sum with a small output invites a split. */
static void draw_large_contraction(drawing *d)
{
    static const tw_type types[] = {TW_F64, TW_F64, TW_F64, TW_C128, TW_C128, TW_F32, TW_C64};
    d->type = types[draw_below(d, TW_COUNT(types))];
    d->mixed = d->mixed && draw_one_in(d, 2);
    d->affine = false;
    d->rounding = d->mixed || tw_types[d->type].part == TW_F32 ? 0x1p-24 : 0x1p-53;
    d->result.fractions = d->rounding == 0x1p-53 && draw_one_in(d, 2);
    bool is_long = draw_one_in(d, 4);
    int multiple = draw_one_in(d, 2) ? 1 : 2 + 2 * draw_one_in(d, 3), side = is_long ? 32 : 150;
    draw_indices batch = draw_new_indices(d, draw_one_in(d, 4));
    if (batch.count)
        d->extents[(int)batch.at[0]] = 2 + draw_below(d, 2);
    draw_indices left = indices_of_volume(d, 8 + draw_below(d, side), multiple);
    draw_indices right = indices_of_volume(d, 8 + draw_below(d, side), multiple);
    draw_indices kept = draw_join(draw_join(left, right), batch);
    double depth = is_long ? 600 + draw_below(d, 5000) : 20 + draw_below(d, 180);
    draw_indices shared =
        indices_of_volume(d, fmin(depth, 1.5 * most_terms / draw_volume(d, kept)), multiple);
    draw_term value = contract(d, draw_join(left, batch), draw_join(right, batch), shared);
    kept = draw_shuffle(d, kept);
    write_output(d, kept, draw_one_in(d, 4) ? draw_formula(d, value, kept, 2) : value);
}

static void draw_permutation(drawing *d)
{
    draw_indices all = draw_new_indices(d, 1 + draw_below(d, draw_one_in(d, 3) ? 12 : 5));
    draw_extents(d, all, most_elements);
    draw_term value = draw_input(d, draw_one_in(d, 8) ? draw_subset(d, all) : draw_shuffle(d, all));
    write_output(d, all, draw_one_in(d, 5) ? value : draw_formula(d, value, all, 4));
}

static draw_term real_part(drawing *d, draw_term term)
{
    if (term.kind == TW_KIND_COMPLEX)
        return (draw_term){draw_format(d, "real(%s)", term.text), TW_KIND_REAL, term.size,
                           term.error};
    return term;
}

/* The factors of a long product are signs, so that it cannot overflow. */
static draw_term product_of(drawing *d, draw_indices over, draw_term term)
{
    draw_term product = {term.text, term.kind, 1, 0};
    if (draw_volume(d, over) > 5) {
        product.kind = draw_data(d, "", d->type).kind;
        product.text = draw_format(d, "%s(if(%s > 1, -1, 1))", tw_types[d->type].name,
                                   real_part(d, term).text);
    } else {
        for (int k = (int)draw_volume(d, over); k > 0; k--)
            product = draw_multiply(d, product, term);
        product.text = term.text;
    }
    return reduction_of(d, "prod", over, product);
}

static void draw_reduction(drawing *d)
{
    draw_indices kept = some_indices(d, 3), over = draw_new_indices(d, 1 + draw_below(d, 3));
    draw_indices all = draw_join(kept, over);
    draw_extents(d, all, most_elements);
    int reducer = draw_below(d, 6);
    draw_term value = draw_input(d, draw_shuffle(d, all));
    if (reducer == 0) {
        value = product_of(d, over, value);
    } else if (reducer <= 2) {
        value = real_part(d, draw_formula(d, value, all, 2));
        value = reduction_of(d, reducer == 1 ? "min" : "max", over, value);
    } else {
        value = draw_summed(d, draw_formula(d, value, all, 2), draw_volume(d, over));
        value = reduction_of(d, "sum", over, value);
    }
    /* An empty minimum or maximum is beyond any bound, and ranges may trim two terms to none. */
    bool bounded = reducer == 0 || reducer > 2 || (!d->affine && draw_volume(d, over) > 0);
    write_output(d, kept, bounded ? draw_formula(d, value, kept, 2) : value);
}

static void draw_in_place(drawing *d)
{
    static const struct {
        const char *target, *value, *suffix;
        bool summed;
    } statements[] = {
        {"T0[a,b]", "T0[b,a]", "", false},
        {"T0[a,b]", "T0[a,b] - conj(T0[b,a])", "", false},
        {"T0[a,b]", "T1[b,a] + conj(T0[a,b])", "", false},
        {"T0[a,b]", "T0[a,b] * T1[a,b]", "", false},
        {"T0[a,b]", "T0[N-1-a, b]", "", false},
        {"T0[a,b]", "T0[a,b-1] + T0[a+1,b]", " for interior", false},
        {"T0[a,b]", "T0[a,c] * T0[c,b]", "", true},
        {"T0[a,b]", "T1[c,a] * T0[c,b]", "", true},
        {"T0[a,b]", "T0[a,b] - sum[c](T0[a,c])", "", true},
        {"T0[a,a]", "T0[a,c] * T1[c,a]", "", true},
    };
    draw_indices row = draw_new_indices(d, 1);
    draw_extents(d, row, 100);
    draw_declare(d, d->type, draw_join(row, row), "");
    draw_declare(d, d->type, draw_join(row, row), "");
    tw_text_format(&d->result.spec, "sizes: {N: %" PRId64 "}\n", d->extents['a']);
    draw_term data = draw_data(d, "", d->type), value = draw_multiply(d, data, data);
    int which = draw_below(d, TW_COUNT(statements));
    value = draw_summed(d, value, statements[which].summed ? draw_volume(d, row) + 1 : 1);
    value.text = statements[which].value;

    /* A temporary stands for the values from before the update. */
    bool earlier = draw_one_in(d, 3);
    data.text = "T0[b,a]";
    draw_indices both = {2, "ab"};
    d->extents['b'] = d->extents['a'];
    draw_term old = earlier ? write_temporary(d, "old", both, data) : data;
    update(d, statements[which].target, d->type, value, statements[which].suffix);
    d->affine = d->result.only_assigns = false;
    value.text = "T0[a,b]";
    if (earlier)
        write_output(d, both, draw_add(d, old, "-", draw_add(d, value, "+", data)));
}

/* Sums of sums outgrow single precision, and then the tolerance would hide mistakes. */
static void keep_sums_exact(drawing *d)
{
    d->affine = false;
    if (d->rounding > 0x1p-53) {
        d->result.limit = 1;
        d->result.fractions = false;
    }
}

/* Two contractions summed and then reduced to a scalar, as in the (T) energy. */
static void draw_energy(drawing *d)
{
    keep_sums_exact(d);
    draw_indices left = draw_new_indices(d, 1 + draw_below(d, 2));
    draw_indices right = draw_new_indices(d, 1 + draw_below(d, 2));
    draw_indices first = draw_new_indices(d, 1), second = draw_new_indices(d, 1);
    draw_indices kept = draw_join(left, right), turned = draw_shuffle(d, kept);
    draw_extents(d, draw_join(kept, first), most_elements);
    draw_extents(d, second, 24);
    bool permuted = draw_one_in(d, 3);
    for (int k = 0; permuted && k < kept.count; k++)
        d->extents[(int)kept.at[k]] = tw_min(d->extents['a'], kept.count == 2 ? 40 : 7);

    draw_term one = contract(d, left, right, first), other = contract(d, right, left, second);
    draw_term w = draw_add(d, one, "+", other);
    if (draw_one_in(d, 2)) {
        w = write_temporary(d, "w", kept, w);
    } else {
        w.text = write_temporary(d, "w", kept, one).text;
        add_line(d, w.text, "+=", other, "");
    }
    draw_term partner = w;
    if (permuted)
        partner.text = draw_subscripted(d, "w", turned);
    else if (draw_one_in(d, 2))
        partner = draw_input(d, turned);
    draw_term energy = draw_summed(d, draw_multiply(d, w, partner), draw_volume(d, kept));
    write_output(d, (draw_indices){0}, energy);
}

/* Each link contracts one index of the last result with a new matrix. */
static void draw_chain(drawing *d)
{
    keep_sums_exact(d);
    int links = 2 + draw_below(d, 2);
    draw_indices kept = some_indices(d, 2), link = draw_new_indices(d, 1);
    draw_extents(d, draw_join(kept, link), 3000);
    draw_term value = draw_input(d, draw_shuffle(d, draw_join(kept, link)));
    for (int k = 1;; k++) {
        draw_indices next = draw_new_indices(d, 1);
        draw_extents(d, next, fmin(60, 4000 / fmax(draw_volume(d, kept), 1)));
        draw_term matrix = operand(d, draw_join(link, next));
        value = draw_summed(d, draw_multiply(d, value, matrix), draw_volume(d, link));
        draw_indices indices = draw_shuffle(d, draw_join(kept, next));
        if (k == links) {
            write_output(d, indices, value);
            return;
        }
        value.text = draw_format(d, "(%s)", value.text);
        value = draw_formula(d, value, indices, 1);
        const char *name = draw_format(d, "w%d", k);
        if (draw_one_in(d, 3)) {
            const char *attribute = draw_one_in(d, 2) ? " temp" : "";
            tw_type type = value.kind == TW_KIND_SIGNED ? TW_I64 : type_for(d, value);
            name = draw_declare(d, type, indices, attribute);
            value.kind = draw_data(d, name, type).kind;
            allow(d, value);
        }
        value = write_temporary(d, name, indices, value);
        link = next;
    }
}

/* A weighted sum of neighbours of `centre`, which is an element of `name`. */
static draw_term neighbours(drawing *d, const char *name, draw_indices all, draw_term centre)
{
    draw_term sum = centre;
    for (int points = 1 + draw_below(d, 4); points > 0; points--) {
        const char *list = "";
        for (int k = 0; k < all.count; k++) {
            static const char *const shifts[] = {"", "", "", "-1", "+1", "-1", "+1", "-2", "+2"};
            list = draw_format(d, "%s%s%c%s", list, k ? "," : "", all.at[k],
                               shifts[draw_below(d, TW_COUNT(shifts))]);
        }
        centre.text = draw_format(d, "%s[%s]", name, list);
        draw_term weighted = scaled(d, centre);
        sum = draw_add(d, sum, points % 2 ? "-" : "+", weighted);
    }
    return sum;
}

static void draw_stencil(drawing *d)
{
    d->affine = false;
    draw_indices all = draw_new_indices(d, 1 + draw_below(d, 3));
    draw_extents(d, all, most_elements / 8);
    for (int k = 0; k < all.count && !draw_one_in(d, 10); k++)
        d->extents[(int)all.at[k]] += 5;
    const char *field = draw_declare(d, d->type, all, "");
    draw_term u = draw_data(d, draw_subscripted(d, field, all), d->type);
    draw_term flux = draw_formula(d, neighbours(d, field, all, u), all, 1);
    draw_term value = neighbours(d, "flux", all, write_temporary(d, "flux", all, flux));
    bool in_place = value.kind == u.kind && draw_one_in(d, 4);
    tw_type type = in_place ? d->type : type_for(d, value);
    update(d, in_place ? u.text : draw_element(d, type, all, false), type, value, " for interior");
}

static void draw_n_body(drawing *d)
{
    draw_indices bodies = draw_new_indices(d, 1);
    draw_extents(d, bodies, 150);
    const char *type = tw_types[tw_types[d->type].part].name;
    tw_text_format(&d->result.spec, "sizes: {N: %" PRId64 "}\ntypes: {T: %s}\n", d->extents['a'],
                   type);
    tw_text_add(&d->tensors, "  x: T[N, 3]\n  v: T[N, 3]\n  m: T[N]\n  dt: T\n  eps: T\n");
    static const char *const pulls[] = {"m[j] * d[i,j,c] * rsqrt(r2[i,j])^3",
                                        "m[j] * d[i,j,c] / sqrt(r2[i,j])^3",
                                        "d[i,j,c] * rsqrt(r2[i,j]) / r2[i,j] * m[j]"};
    tw_text_format(&d->equations,
                   "  d[i,j,c] = x[j,c] - x[i,c]\n"
                   "  r2[i,j] = d[i,j,c] * d[i,j,c] + abs(eps) + 1\n"
                   "  a[i,c] = %s\n"
                   "  v[i,c] += dt * a[i,c]\n"
                   "  x[i,c] += dt * v[i,c]\n",
                   pulls[d->extents['a'] % TW_COUNT(pulls)]);
    d->result.only_assigns = false;
    /* With r2 at least 1 + d^2, no pull exceeds half the mass. */
    draw_term data = draw_data(d, "", TW_F64), pull = data;
    pull.error = 32 * d->rounding * pull.size;
    draw_term v = draw_multiply(d, data, draw_summed(d, pull, draw_volume(d, bodies) + 1));
    allow(d, draw_add(d, data, "+", draw_multiply(d, data, v)));
}

static const struct {
    const char *name;
    void (*draw)(drawing *d);
    int share;
    bool takes_integers;
} families[TEST_FAMILY_COUNT] = {
    {"contractions", draw_contraction, 14, true},
    {"permutations", draw_permutation, 8, true},
    {"reductions", draw_reduction, 7, true},
    {"in_place", draw_in_place, 2, false},
    {"energies", draw_energy, 2, false},
    {"chains", draw_chain, 2, false},
    {"stencils", draw_stencil, 2, true},
    {"n_body", draw_n_body, 1, false},
    {"assignments", draw_assignments, 4, true},
    {"scatters", draw_scatters, 2, true},
    {"emits", draw_emits, 1, true},
    {"control", draw_control, 5, true},
    {"networks", draw_network, 3, true},
    {"pipelines", draw_pipeline, 3, false},
    {"sites", draw_sites, 2, false},
    {"algebras", draw_algebras, 2, false},
    {"large_contractions", draw_large_contraction, 0, false},
};

int test_family_of(uint64_t seed)
{
    int total = 0, family = 0;
    for (int k = 0; k < TEST_FAMILY_COUNT; k++)
        total += families[k].share;
    for (int turn = (int)(seed % (uint64_t)total); turn >= families[family].share; family++)
        turn -= families[family].share;
    return family;
}

int test_gpu_family_of(uint64_t seed)
{
    return seed % 3 == 0 ? TEST_FAMILY_COUNT - 1 : test_family_of(seed);
}

const char *test_family_name(int family)
{
    return families[family].name;
}

test_drawn test_draw(uint64_t seed, int family)
{
    static const tw_type floats[] = {TW_F32, TW_F64, TW_F32, TW_F64, TW_C64, TW_C128};
    drawing d = {.random = seed, .result = {.limit = 5, .only_assigns = true}};
    d.heading = "equations: |";
    d.type = floats[draw_below(&d, TW_COUNT(floats))];
    if (families[family].takes_integers && draw_one_in(&d, 10))
        d.type = (tw_type)(TW_U8 + draw_below(&d, TW_TYPE_COUNT - TW_U8));
    d.mixed = draw_one_in(&d, 6);
    d.affine = draw_one_in(&d, 5);
    d.result.fractions = draw_one_in(&d, 6);
    d.rounding = d.mixed || tw_types[d.type].part == TW_F32 ? 0x1p-24 : 0x1p-53;
    families[family].draw(&d);
    tw_text_format(&d.result.spec, "tensors:\n%s%s\n%s", tw_text_string(&d.tensors), d.heading,
                   tw_text_string(&d.equations));
    tw_text_release(&d.tensors);
    tw_text_release(&d.equations);
    tw_arena_release(&d.arena);
    return d.result;
}
