/* Fields with components, moved and mixed by small constant tables. */
#include "base/numbers.h"
#include "tests/support/draw_script.h"

/* A list of lists of `entries`, drawn from the first `choices`. */
static void add_table(drawing *d, const char *name, draw_indices axes, const char *const *entries,
                      int choices)
{
    tw_text *text = &d->result.spec;
    tw_text_format(text, "  %s: [", name);
    for (int64_t row = 0; row < d->extents[(int)axes.at[0]]; row++) {
        for (int64_t column = 0; column < d->extents[(int)axes.at[1]]; column++)
            tw_text_format(text, "%s%s",
                           column ? ", "
                           : row  ? "], ["
                                  : "[",
                           entries[draw_below(d, choices)]);
    }
    tw_text_add(text, "]]\n");
}

/* An element whose sites are moved by row `by` of the table `step`. */
static const char *moved(drawing *d, const char *name, draw_indices axes, draw_indices sites,
                         char by)
{
    const char *list = "";
    for (int k = 0; k < axes.count; k++) {
        list = draw_format(d, "%s%s%c", list, k ? "," : "", axes.at[k]);
        for (int site = 0; site < sites.count; site++)
            if (sites.at[site] == axes.at[k])
                list = draw_format(d, "%s%sstep[%c,%d]", list, draw_one_in(d, 2) ? "+" : "-", by,
                                   site);
    }
    return draw_format(d, "%s[%s]", name, list);
}

void draw_sites(drawing *d)
{
    static const char *const units[] = {"0", "1", "-1", "0", "2", "1j", "-1j"};
    static const char *const rules[] = {" periodic", " periodic", " zero", " odd", ""};
    draw_indices sites = draw_new_indices(d, 1 + draw_below(d, 2)), own = draw_new_indices(d, 1);
    draw_indices summed = draw_new_indices(d, 1), colour = draw_new_indices(d, draw_one_in(d, 2));
    draw_indices pair = draw_new_indices(d, 1);
    d->affine = d->mixed = false;
    d->rounding = tw_types[d->type].part == TW_F32 ? 0x1p-24 : 0x1p-53;
    draw_extents(d, sites, 600);
    for (int k = 0; k < sites.count; k++)
        d->extents[(int)sites.at[k]] += 5;
    d->extents[(int)own.at[0]] = d->extents[(int)summed.at[0]] = 2 + draw_below(d, 3);
    d->extents[(int)colour.at[0]] = d->extents[(int)pair.at[0]] = 2;
    tw_text_add(&d->result.spec, "constants:\n");
    add_table(d, "step", draw_join(own, pair), units, 3);
    add_table(d, "mix", draw_join(own, summed), units, tw_type_is_complex(d->type) ? 7 : 5);

    draw_indices axes = draw_join(sites, draw_join(own, colour));
    axes = draw_one_in(d, 2) ? draw_shuffle(d, axes) : axes;
    draw_indices across = axes;
    for (int k = 0; k < axes.count; k++)
        across.at[k] = axes.at[k] == own.at[0] ? summed.at[0] : axes.at[k];
    const char *rule = rules[draw_below(d, TW_COUNT(rules))];
    const char *field = draw_declare(d, d->type, axes, rule);
    bool stays = !*rule && draw_one_in(d, 2);
    bool is_named = (*rule || stays) && draw_one_in(d, 2);
    const char *read =
        stays ? draw_subscripted(d, field, across) : moved(d, field, across, sites, summed.at[0]);
    draw_term entry = {draw_subscripted(d, "mix", draw_join(own, summed)), TW_KIND_SIGNED, 2, 0};
    draw_term value = draw_multiply(d, entry, draw_data(d, read, d->type));
    const char *ranges = "";
    for (int k = 0; k < sites.count; k++)
        ranges = draw_format(d, "%s%s0 <= %c < %d", ranges, k ? ", " : "", sites.at[k],
                             (int)d->extents[(int)sites.at[k]]);
    if (is_named)
        tw_text_format(&d->equations, "  mixed[%s] = %s for %s\n", draw_list(d, axes), value.text,
                       ranges);
    value = draw_summed(d, value, draw_volume(d, summed));
    value.text = is_named ? draw_subscripted(d, "mixed", axes) : draw_format(d, "(%s)", value.text);
    value = draw_multiply(d, draw_input(d, sites), value);
    draw_term old = draw_data(d, draw_subscripted(d, field, axes), d->type);
    value = draw_add(d, value, "-", old);
    bool in_place = draw_one_in(d, 3), adds = draw_one_in(d, 3);
    tw_text_format(&d->equations, "  %s %s %s%s%s\n",
                   in_place ? old.text : draw_element(d, d->type, axes, false), adds ? "+=" : "=",
                   value.text, *rule || stays ? "" : " for interior",
                   draw_one_in(d, 5) ? draw_format(d, " where %c != %c", own.at[0], sites.at[0])
                                     : "");
    d->result.only_assigns = false;
    d->result.tolerance = draw_add(d, value, "+", old).error;
}
