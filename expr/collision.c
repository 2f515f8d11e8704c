/* Proves that the subscripts on the left of `=` cannot collide.
 *
 * An index is settled when the element written gives its value. Digits settle from the largest, as
 * in `y[4*i + j]` with j < 4; what is left must be a system of full rank, as in `y[i+j, i-j]`. */
#include <stdlib.h>

#include "expr/linear.h"

/* Full rank modulo a prime implies full rank. */
#define PRIME 2147483647

typedef struct {
    int rows, columns;
    int64_t *coefficients; /* a row for each subscript; a settled index's column is zero */
    double *spans;         /* of each index: its greatest value less its least */
    bool *settled;
} equations;

static int64_t *row_of(const equations *e, int row)
{
    return e->coefficients + (ptrdiff_t)row * e->columns;
}

static void settle(equations *e, int column)
{
    e->settled[column] = true;
    for (int row = 0; row < e->rows; row++)
        row_of(e, row)[column] = 0;
}

static bool settle_digit(equations *e, const int64_t *row)
{
    int largest = 0;
    for (int k = 1; k < e->columns; k++)
        largest = llabs(row[k]) > llabs(row[largest]) ? k : largest;
    long double others = 0;
    for (int k = 0; k < e->columns; k++)
        others += k != largest && row[k] ? (long double)llabs(row[k]) * e->spans[k] : 0;
    if (others >= (long double)llabs(row[largest]))
        return false;
    settle(e, largest);
    return true;
}

/* Clears the column with a row that has it, and uses that row up. */
static bool eliminate(equations *e, int column)
{
    int64_t *pivot = NULL;
    for (int r = 0; r < e->rows; r++) {
        int64_t *row = row_of(e, r), factor = row[column] % PRIME;
        if (factor && !pivot)
            pivot = row;
        else if (factor)
            for (int k = 0; k < e->columns; k++)
                row[k] =
                    (row[k] % PRIME * (pivot[column] % PRIME) - pivot[k] % PRIME * factor) % PRIME;
    }
    for (int k = 0; pivot && k < e->columns; k++)
        pivot[k] = 0;
    return pivot != NULL;
}

static void read_subscripts(tw_checker *c, const tw_stage *stage, const tw_syntax *target,
                            equations *e)
{
    for (int row = 0; row < e->rows; row++) {
        tw_linear form;
        if (!tw_linear_match(c, stage->subscripts[row], &form, NULL))
            tw_front_fail(
                &c->front, target->args[row]->at,
                "`=` needs affine subscripts on the left, which cannot collide: use `+=`");
        for (int k = 0; k < e->columns; k++)
            row_of(e, row)[k] = tw_linear_coefficient(&form, stage->indices[k]);
    }
}

/* False if there is nothing to write. */
static bool measure_spans(tw_checker *c, const tw_stage *stage, equations *e)
{
    for (int k = 0; k < e->columns; k++) {
        int64_t low, high;
        bool known = tw_linear_extreme(c, stage->indices[k]->low, false, &low) &&
                     tw_linear_extreme(c, stage->indices[k]->high, true, &high);
        e->spans[k] = known ? (double)(high - 1 - low) : 0x1p64;
        if (e->spans[k] < 0)
            return false;
        if (e->spans[k] == 0)
            settle(e, k);
    }
    return true;
}

void tw_check_collisions(tw_checker *c, const tw_stage *stage, const tw_syntax *target)
{
    tw_arena *arena = c->front.arena;
    int rows = stage->target->rank, columns = stage->index_count;
    equations e = {rows, columns, TW_NEW(arena, int64_t, rows * columns),
                   TW_NEW(arena, double, columns), TW_NEW(arena, bool, columns)};
    read_subscripts(c, stage, target, &e);
    if (columns == 0 || c->has_invented || !measure_spans(c, stage, &e))
        return;
    for (bool progress = true; progress;) {
        progress = false;
        for (int row = 0; row < rows; row++)
            progress |= settle_digit(&e, row_of(&e, row));
    }
    for (int k = 0; k < columns; k++)
        if (!e.settled[k] && !eliminate(&e, k))
            tw_front_fail(&c->front, target->at,
                          "different values of `%s` may write the same element of `%s`: use `+=`, "
                          "or narrow the ranges",
                          stage->indices[k]->name, target->name->text);
}
