/* Draws loops whose statements follow no idiom. They are short, so that an error in any pass still
 * shows at the end. Tests compare with numbers that no exact sum gives, so rounding cannot tip one.
 */
#include <stdbool.h>

#include "base/numbers.h"
#include "tests/support/draw_loops.h"

typedef struct {
    uint64_t random;
    tw_text *text;
    int depth, temporaries;
    char copy, original; /* of the latest copy, which later statements favour */
} jumble;

static int below(jumble *j, int limit)
{
    return (int)tw_random_below(&j->random, limit);
}

static char any_field(jumble *j)
{
    return "ABC"[below(j, 3)];
}

static tw_text *start_line(jumble *j)
{
    tw_text_format(j->text, "%*s", 2 + 4 * j->depth, "");
    return j->text;
}

static void add_pointwise(jumble *j, char x, char y, char z)
{
    tw_text_format(start_line(j), "- %c[i] = 1 + 0.75 * %c[i] - 0.5 * %c[i]\n", x, y, z);
}

static void add_copy(jumble *j, char x, char y)
{
    while (x == y)
        x = any_field(j);
    tw_text_format(start_line(j), "- %c[i] = %c[i]\n", x, y);
    j->copy = x;
    j->original = y;
}

static void add_shift(jumble *j, char x, char y, char z)
{
    static const char *const ends[] = {"", "", " for 1 <= i < 7", " where i % 3 != 1"};
    tw_text_format(start_line(j), "- %c[i] %s 0.75 * %c[i-1] - 0.5 * %c[i]%s\n", x,
                   below(j, 6) ? "=" : "+=", y, z, ends[below(j, TW_COUNT(ends))]);
}

/* A copy takes in two fields, which are then made anew from it, so that their old values die. */
static void add_mixing(jumble *j, char z)
{
    add_pointwise(j, j->copy, j->original, z);
    add_pointwise(j, j->original, j->copy, j->copy);
    if (z != 'D')
        add_pointwise(j, z, j->copy, (char)(below(j, 2) ? j->copy : j->original));
}

/* A temporary outlives the value that it was made from. */
static void add_exchange(jumble *j, char x, char y, char z)
{
    int number = j->temporaries++;
    tw_text_format(start_line(j), "- q%d[i] = 1 + 0.5 * %c[i]\n", number, y);
    tw_text_format(start_line(j), "- %c[i] = %c[i]\n", y, z);
    tw_text_format(start_line(j), "- %c[i] = q%d[i]\n", x, number);
}

static void add_block(jumble *j, bool is_loop);

static void add_statement(jumble *j)
{
    int kind = below(j, 24);
    char x = (char)(below(j, 3) ? any_field(j) : j->copy);
    char y = (char)(below(j, 3) ? any_field(j) : j->original);
    char z = (char)(below(j, 6) ? any_field(j) : 'D');
    if (kind < 8)
        add_copy(j, x, y);
    else if (kind < 15)
        add_pointwise(j, x, y, z);
    else if (kind < 17)
        add_mixing(j, z);
    else if (kind < 21)
        add_shift(j, x, y, z);
    else if (kind == 21)
        add_exchange(j, x, y, z);
    else if (kind == 22 || j->depth > 1)
        tw_text_format(start_line(j), "- total += %c[1]\n", y);
    else
        add_block(j, below(j, 3));
}

static void add_block(jumble *j, bool is_loop)
{
    static const char *const counts[] = {"2", "3", "steps % 4", "steps % 4",
                                         "1 + i64(0.3 + 16 * abs(C[2])) % 3"};
    static const char *const tests[] = {"- if: %c[2] > 1.1\n", "  until: %c[2] > 1.1\n",
                                        "  while: %c[2] > -3.1\n"};
    if (is_loop)
        tw_text_format(start_line(j), "- repeat: %s\n", counts[below(j, TW_COUNT(counts))]);
    int test = is_loop ? 1 + below(j, 10) : 0;
    if (test < TW_COUNT(tests))
        tw_text_format(start_line(j), tests[test], any_field(j));
    tw_text_add(start_line(j), "  do:\n");
    j->depth++;
    for (int count = 2 + below(j, j->depth > 1 ? 2 : 5); count > 0; count--)
        add_statement(j);
    j->depth--;
}

test_drawn test_draw_jumbled_loop(uint64_t seed)
{
    test_drawn drawn = {.tolerance = 1e-7, .limit = 9, .fractions = true};
    jumble j = {seed * 0x9e3779b97f4a7c15U, &drawn.spec, .copy = 'B', .original = 'A'};
    tw_text_add(j.text, "tensors:\n  steps: i32\n  total: f64\n");
    for (const char *name = "ABCD"; *name; name++)
        tw_text_format(j.text, "  %c: f64[8] periodic%s\n", *name,
                       (*name == 'B' || *name == 'C') && below(&j, 3) == 0 ? " temp" : "");
    tw_text_add(j.text, "equations:\n");
    for (int loops = 1 + (below(&j, 5) == 0); loops > 0; loops--)
        add_block(&j, true);
    if (below(&j, 3) == 0)
        add_pointwise(&j, 'A', 'B', 'C');
    return drawn;
}
