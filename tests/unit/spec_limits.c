/* Specs past each stated limit are refused, and damaged specs never crash the front end. */
#include <string.h>

#include "base/numbers.h"
#include "tests/support/front.h"

#define SCALAR "tensors: {s: f64, m: i64}\n"
#define START SCALAR "equations: |\n  "

/* head, then `count` pieces, middle, `count` closings, and tail. In a piece, `#` stands for its
 * number and `$` for the next. */
typedef struct {
    const char *head, *piece;
    int count;
    const char *middle, *closing, *tail, *words;
} excess;

static const excess excesses[] = {
    {"description: ", "0123456789abcdef", 1 << 18, "", "", "", "limited to 4 MiB"},
    {"sizes: ", "[", 100000, "", "]", "", "YAML is nested more than 64 deep"},
    {"- &a0 x\n", "- &a$ [*a#]\n", 100, "", "", "", "YAML is nested more than 64 deep"},
    {"- &a0 x\n", "- &a$ [*a#, *a#, *a#]\n", 50, "", "", "", "aliases expand the spec"},
    {"", "- &a# x\n", 2000, "", "", "", "more than 1024 anchors"},
    {"", "k#: 1\n", 2000, "", "", "", "more than 1024 keys"},
    {"sizes:\n", "  N#: 1\n", 300, "", "", "", "more than 256 sizes"},
    {"tensors:\n  x: f64[", "1,", 33, "]", "", "", "a tensor has at most 32 axes"},
    {"constants: {c: ", "[", 33, "1", "]", "}\n" START "s = c", "a table has at most 32 axes"},
    {START "t[", "i#,", 33, "] = 1", "", "", "a temporary has at most 32 axes"},
    {START "s = ", "a", 129, "", "", "", "longer than 128 bytes"},
    {START "s = 0.", "1", 500, "", "", "", "longer than 400 digits"},
    {START, "a# = 1\n  ", 20000, "", "", "", "more than 16384 different names"},
    {START "s = 1", "+1", 600000, "", "", "", "tokens in one piece of text"},
    {START "s = ", "(", 100000, "1", ")", "", "brackets are nested more than 64 deep"},
    {START "s = ", "-", 100000, "1", "", "", "nested more than 256 deep"},
    {START "s = 1", "*2%3", 1000, "", "", "", "nested more than 256 deep"},
    {START "s = s", "+s", 3000, "", "", "", "a chain of more than 2000 operations"},
    {START "t = s\n  ", "t += s\n  ", 3000, "s = t", "", "", "a chain of more than 2000"},
    {START "s = sum[", "i#,", 200, "k](1)", "", "", "more than 128 indices"},
    {START "s = ", "sum[i,j,k](", 50, "1", ")", "", "more than 128 indices"},
    {START "s = ", "i#*", 300, "1", "", "", "more than 128 indices"},
    {START "emit ", "a,", 2000, "a = 1", "", "", "more than 1024 names on the left"},
    {"functions:\n  f(): |\n", "    a = 1\n", 2000, "", "", "", "more than 1024 parameters"},
    {SCALAR "functions:\n", "  f#(a): f$(a)\n", 100, "equations: s = 1", "", "",
     "calls are nested more than 64 deep"},
    {SCALAR "constants:\n", "  c#: 1 + -c$\n", 1000, "equations: s = c0", "", "",
     "definitions are nested more than 1000"},
    {SCALAR "functions:\n  f(a): a*a\nequations: s = ", "f(", 40, "s", ")", "",
     "this expression has more than 500000 operations"},
    {SCALAR "functions:\n", "  f#(a): f$(a) + f$(a)\n", 40, "  f40(a): a\nequations: s = f0(1)", "",
     "", "the kernel is too large"},
    {SCALAR "kernels:\n", "  k#: [call k$, call k$]\n", 40, "  k40: s = 1", "", "",
     "more than 10000 statements"},
    {SCALAR "kernels:\n", "  k#: {if: m, do: {repeat: 1, do: call k$}}\n", 40, "  k40: s = 1", "",
     "", "loops and branches are nested more than 64 deep"},
    {"tensors:\n  m: i64\n  x: f64[9]\nequations: x[i] = ", "x[i+m//$] + ", 300, "0 for interior",
     "", "", "too many different subscripts"},
};

static void add_piece(tw_text *text, const char *piece, int number)
{
    for (; *piece; piece++)
        if (*piece == '#' || *piece == '$')
            tw_text_format(text, "%d", number + (*piece == '$'));
        else
            tw_text_append(text, piece, 1);
}

static void specs_past_a_limit_are_refused(void **state)
{
    (void)state;
    int failures = 0;
    for (const excess *e = excesses; e < excesses + TW_COUNT(excesses); e++) {
        tw_text text = {0};
        tw_text_add(&text, e->head);
        for (int k = 0; k < e->count; k++)
            add_piece(&text, e->piece, k);
        tw_text_add(&text, e->middle);
        for (int k = 0; k < e->count; k++)
            tw_text_add(&text, e->closing);
        tw_text_add(&text, e->tail);
        failures += !test_front_refuses(tw_text_string(&text), NULL, TW_ERR_SPEC, e->words);
        tw_text_release(&text);
    }
    assert_int_equal(failures, 0);
}

/* Written out, the last stage would read the input 3^200 times. */
static void a_long_chain_of_stencils_is_checked(void **state)
{
    (void)state;
    tw_text text = {0};
    tw_text_add(&text, "tensors:\n  x: f64[999]\nequations: |\n  t0[i] = x[i]\n");
    for (int k = 0; k < 200; k++)
        add_piece(&text, "  t$[i] = t#[i-1] + t#[i] + t#[i+1]\n", k);
    tw_text_add(&text, "  x[i] = @t200[i]\n");
    assert_true(test_front_refuses(text.data, NULL, TW_ERR_SPEC, "`for 200 <= i < 799`"));
    tw_text_release(&text);
}

static const char sample[] =
    TEST_DECLARATIONS "functions:\n  f(a): [c = a*third, 'if(c > 0, c, s)']\n"
                      "kernels:\n"
                      "  main:\n"
                      "    - d[i,j] = S[i,j] - p[i+step[k]]*step[k] for 0 <= j <= i where j != 2\n"
                      "    - d[i,j] += [1, s][j%2] for 1 <= i < N\n"
                      "    - e[i] = x[i+m] - x[i-1] for interior\n"
                      "    - repeat: N > t >= 0\n"
                      "      until: x[i]*x[i] < 1e-3\n"
                      "      do: |\n"
                      "        y[i] = sum[0 <= j < i](f(d[i,j])) + e[i]^2 for interior\n"
                      "        call other(y=x)\n"
                      "    - emit found, kept = j, abs(z[i]) for 0 <= j < i where n[i] & 1\n"
                      "  other: &a\n"
                      "    - {if: m, do: 'y[2*i+1] = b[i] for 0 <= i < 4', else: s -= 1}\n";

static tw_status try_text(const char *text, size_t length, tw_error *err)
{
    tw_document *document;
    TW_TRY(tw_document_parse(text, length, "f", &document, err));
    tw_arena arena = {0};
    tw_text printed = {0};
    const tw_program *program;
    tw_status status = tw_document_bind(document, 0, &(tw_binding){0}, &arena, &program, err);
    if (status == TW_OK)
        tw_program_print(program, &printed);
    tw_text_release(&printed);
    tw_arena_release(&arena);
    tw_document_destroy(document);
    return status;
}

static void damaged_specs_get_a_located_error_or_a_program(void **state)
{
    (void)state;
    enum { ROUNDS = 20000, LENGTH = sizeof sample - 1 };
    uint64_t random = 1;
    tw_error err;
    assert_int_equal(try_text(sample, LENGTH, &err), TW_OK);
    for (int round = 0; round < ROUNDS; round++) {
        char text[sizeof sample];
        memcpy(text, sample, sizeof sample);
        for (int k = 0; k <= round % 2; k++) {
            size_t length = 1 + (size_t)tw_random_below(&random, round % 3 ? 1 : 6);
            memcpy(text + tw_random_below(&random, LENGTH - 6),
                   sample + tw_random_below(&random, LENGTH - 6), length);
        }
        if (round % 16 == 0)
            text[tw_random_below(&random, LENGTH)] = (char)tw_random_next(&random);
        size_t length = round % 10 ? LENGTH : (size_t)tw_random_below(&random, LENGTH);
        if (try_text(text, length, &err) != TW_OK)
            assert_non_null(strstr(err.message, ": error: "));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(specs_past_a_limit_are_refused),
        cmocka_unit_test(a_long_chain_of_stencils_is_checked),
        cmocka_unit_test(damaged_specs_get_a_located_error_or_a_program),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
