/* Writes stencils out term by term. */
#include "tests/support/sweep_specs.h"

#include <inttypes.h>
#include <math.h>

#include "base/numbers.h"

void test_stencil_declare(const test_stencil *s, const char *name, tw_text *spec)
{
    tw_text_format(spec, "  %s: %s[", name, tw_types[s->type].name);
    for (int axis = 0; axis < s->rank; axis++)
        tw_text_format(spec, "%s%" PRId64, axis ? "," : "", s->extents[axis]);
    tw_text_format(spec, "] %s\n", s->rule);
}

void test_stencil_assign(const test_stencil *s, const char *target, const char *source,
                         tw_text *spec)
{
    int width = 2 * s->radius + 1, points = (int)lround(pow(width, s->rank)), written = 0;
    int terms = s->is_box ? points : 1 + 2 * s->radius * s->rank;
    tw_text_format(spec, "%s[%.*s] = ", target, 2 * s->rank - 1, "i,j,k,l");
    for (int point = 0; point < points; point++) {
        int shifts[4], moved = 0;
        for (int axis = s->rank - 1, rest = point; axis >= 0; axis--, rest /= width)
            moved += (shifts[axis] = rest % width - s->radius) != 0;
        if (moved > 1 && !s->is_box)
            continue;
        tw_text_format(spec, "%s%.5f*%s[", written ? " + " : "",
                       (0.5 + written / (double)terms) / terms, source);
        for (int axis = 0; axis < s->rank; axis++)
            tw_text_format(spec, "%s%c%+d", axis ? "," : "", 'i' + axis, shifts[axis]);
        tw_text_add(spec, "]");
        written++;
    }
}

void test_stencil_sweep(const test_stencil *s, tw_text *spec)
{
    tw_text_add(spec, "tensors:\n");
    test_stencil_declare(s, "u", spec);
    test_stencil_declare(s, "v", spec);
    tw_text_add(spec, "equations: |\n  ");
    test_stencil_assign(s, "v", "u", spec);
    tw_text_add(spec, *s->rule ? "\n" : " for interior\n");
}

void test_stencil_draw_extents(test_stencil *s, double points, uint64_t *random)
{
    for (int axis = 0; axis < s->rank; axis++)
        s->extents[axis] =
            (int64_t)(pow(points, 1.0 / s->rank) * (0.8 + 0.4 * tw_random_unit(random)));
}

void test_stencil_loop(const test_stencil *s, tw_text *spec)
{
    tw_text_add(spec, "tensors:\n");
    test_stencil_declare(s, "u", spec);
    tw_text_add(spec, "equations:\n- repeat: 100\n  do: |\n    ");
    test_stencil_assign(s, "u", "u", spec);
    tw_text_add(spec, *s->rule ? "\n" : " for interior\n");
}

bool test_stencil_pick(int k, test_stencil *s)
{
    static const char *const rules[] = {"", "periodic", "zero", "clamp", "odd"};
    uint64_t random = (uint64_t)k + 1;
    *s = (test_stencil){1 + k % 4,
                        1 + k / 4 % 4,
                        k >= 16,
                        tw_random_below(&random, 2) ? TW_F32 : TW_F64,
                        rules[k % TW_COUNT(rules)],
                        {0}};
    test_stencil_draw_extents(s, 1e8, &random);
    return !s->is_box || (s->rank > 1 && pow(2 * s->radius + 1, s->rank) < 126);
}

const test_shipped test_shipped_stencils[TEST_SHIPPED_STENCILS] = {
    {"stencils/multigrid.yaml", "restrict2"},
    {"stencils/multigrid.yaml", "restrict3"},
    {"stencils/multigrid.yaml", "prolong2"},
    {"stencils/multigrid.yaml", "prolong3"},
    {"stencils/heat.yaml", "heat2"},
    {"stencils/heat.yaml", "heat3"},
    {"stencils/acoustic.yaml", NULL},
    {"stencils/hyperdiffusion.yaml", NULL},
    {"fortran/smoother.yaml", "smooth"},
    {"fluids/lattice-boltzmann.yaml", "d2q9"},
    {"fluids/lattice-boltzmann.yaml", "d3q19"},
    {"fluids/euler.yaml", "stage"},
    {"fluids/riemann.yaml", "stage"},
    {"lattice/su3.yaml", NULL},
    {"lattice/wilson.yaml", NULL},
};
