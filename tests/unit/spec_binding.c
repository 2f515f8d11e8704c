/* A kernel's parameters, and the sizes and types that the caller's arrays give. */
#include <string.h>

#include "base/numbers.h"
#include "tests/support/front.h"

/* Each `%s` is a place for the `@` that marks a message. */
static const char spec[] = "sizes: {%sN: ~}\n"
                           "types: {T: f64}\n"
                           "tensors:\n"
                           "  %sx: T[%s2*N + 1]\n"
                           "  %sy: T[%sN]\n"
                           "  %sk: i32[%sN//2]\n"
                           "equations:\n"
                           "  - y[i] = x[i+1] / 3 + k[0]\n";

enum { AT_N, AT_X, AT_X_EXTENT, AT_Y, AT_Y_EXTENT, AT_K, AT_K_EXTENT, NOWHERE };

#define VECTOR(type, extent)                                                                       \
    {                                                                                              \
        true, type, 1, (const int64_t[])                                                           \
        {                                                                                          \
            extent                                                                                 \
        }                                                                                          \
    }

typedef struct {
    tw_shape shapes[3];
    tw_size_choice size;
    tw_type_choice type;
    int place;
    const char *words; /* of the message; or the whole program, if `place` is NOWHERE */
} call;

static bool behaves(const call *c)
{
    const char *marks[NOWHERE + 1] = {"", "", "", "", "", "", ""};
    marks[c->place] = "@";
    tw_text text = {0};
    tw_text_format(&text, spec, marks[0], marks[1], marks[2], marks[3], marks[4], marks[5],
                   marks[6]);
    tw_binding binding = {c->shapes, &c->size, &c->type, false};
    bool right = c->place == NOWHERE
                     ? test_front_prints(text.data, &binding, c->words)
                     : test_front_refuses(text.data, &binding, TW_ERR_ARGUMENT, c->words);
    tw_text_release(&text);
    return right;
}

static void arrays_and_the_caller_give_sizes_and_types(void **state)
{
    (void)state;
    const char *single = "y[i] = x[i + 1] / 3 + f32(k[0]) for 0 <= i < 4\n";
    const char *wide = "y[i] = x[i + 1] / 3 + f64(k[0]) for 0 <= i < 4\n";
    const call calls[] = {
        {{VECTOR(TW_F32, 9)}, {0}, {0}, NOWHERE, single},
        {{VECTOR(TW_I64, 9), {0}, VECTOR(TW_U8, 2)}, {0}, {0}, NOWHERE, wide},
        {{{0}}, {true, 4}, {true, TW_F32}, NOWHERE, single},
        {{{0}}, {0}, {0}, AT_N, "the size `N` has no value"},
        {{{0}}, {true, -1}, {0}, AT_N, "cannot be negative"},
        {{{0}}, {true, INT64_MAX / 4}, {0}, AT_X, "more than 2^63 bytes"},
        {{VECTOR(TW_F64, 8)},
         {0},
         {0},
         AT_X_EXTENT,
         "extent 8, which is not `2*N + 1` for any `N`"},
        {{VECTOR(TW_F64, 9)}, {true, 5}, {0}, AT_X_EXTENT, "5 from the caller, but 4 from x"},
        {{VECTOR(TW_F64, 9), VECTOR(TW_F64, 3)}, {0}, {0}, AT_Y_EXTENT, "4 from x, but 3 from y"},
        {{VECTOR(TW_F64, 9), VECTOR(TW_F32, 4)}, {0}, {0}, AT_Y, "f64 from x, but f32 from y"},
        {{VECTOR(TW_F64, 9)}, {0}, {true, TW_F32}, AT_X, "f32 from the caller, but f64 from x"},
        {{{true, TW_F64, 0, NULL}}, {0}, {0}, AT_X, "rank 1, but the array has rank 0"},
        {{{0}, VECTOR(TW_I32, 4)}, {0}, {0}, AT_Y, "its array must be f64, not i32"},
        {{{0}, {0}, VECTOR(TW_I32, 3)},
         {true, 4},
         {0},
         AT_K_EXTENT,
         "extent 2, but the array's is 3"},
        {{{0}, {0}, VECTOR(TW_F32, 2)}, {true, 4}, {0}, AT_K, "f32 does not convert"},
    };
    int failures = 0;
    for (int k = 0; k < TW_COUNT(calls); k++)
        failures += !behaves(&calls[k]);
    assert_int_equal(failures, 0);
}

static void a_check_invents_sizes_and_covers_unused_declarations(void **state)
{
    (void)state;
    const tw_binding check = {.invent_sizes = true};
#define OPEN "sizes: {N: , M: }\ntensors:\n  x: f64[N]\n  y: f64[M]\n  t: f64[3]\n"
    assert_true(test_front_prints(OPEN "equations:\n  - t[i] = x[i] + y[999]\n", &check,
                                  "t[i] = x[i] + y[999] for 0 <= i < 360\n"));
    assert_true(test_front_refuses(OPEN "equations:\n  - y[i] = x[@i]\n", &check, TW_ERR_SPEC,
                                   "(made of M) and axis 0 of `x` (made of N)"));
    assert_true(test_front_refuses(OPEN "  u: f64[@L]\nequations:\n  - y[i] = 0\n", &check,
                                   TW_ERR_SPEC, "unknown name `L`"));
#define UNCALLED(body)                                                                             \
    OPEN "constants: {w: [1, 2]}\nfunctions:\n  g(x): x\n  f(a): " body                            \
         "\nequations:\n  - t[0] = 0\n"
    static const char *const functions[][2] = {
        {UNCALLED("a + @b"), "unknown name `b`"},
        {UNCALLED("[b = @c, c = a, c]"), "unknown name `c`"},
        {UNCALLED("@sqr(a)"), "unknown function `sqr`"},
        {UNCALLED("@g(a, a)"), "takes 1 argument, not 2"},
        {UNCALLED("@atan2(a)"), "takes 2 arguments, not 1"},
        {UNCALLED("@x[0]"), "cannot read the array `x`"},
    };
    for (int k = 0; k < TW_COUNT(functions); k++)
        assert_true(test_front_refuses(functions[k][0], &check, TW_ERR_SPEC, functions[k][1]));
    assert_true(test_front_prints(UNCALLED("w[k]*w[k] + sum[q](w[q]) + f32(g(a)) * pi * N"), &check,
                                  "t[0] = 0\n"));
}

static void parameters_are_listed_before_sizes_are_known(void **state)
{
    (void)state;
    const char *text = "sizes: {N: }\n"
                       "tensors:\n"
                       "  u: f64[N] constant(edge)\n  v: f64[N]\n  a: f64[N] column-major\n"
                       "  b: f64[N]\n  c: f64[N]\n  work: f64[N] temp\n  unused: f64[N]\n"
                       "  edge: f64\n  gain: f64 = 2\n  rows: i64[*]\n"
                       "functions: {f(unused): gain * unused}\n"
                       "kernels:\n"
                       "  shift: v[i] += f(u[i-1])\n"
                       "  all: |\n"
                       "    call shift(u=a, v=b)\n"
                       "    work[i] = b[i]\n"
                       "    c[i] = c[i] + work[i]\n"
                       "    emit rows = i where b[i] > 0\n";
    tw_document *document;
    tw_error err;
    int kernel;
    assert_int_equal(tw_document_parse(text, strlen(text), "f", &document, &err), TW_OK);
    assert_int_equal(tw_document_find_kernel(document, NULL, &kernel, &err), TW_ERR_ARGUMENT);
    assert_string_equal(err.message, "f: there are several kernels: choose one of shift, all");
    assert_int_equal(tw_document_find_kernel(document, "al", &kernel, &err), TW_ERR_ARGUMENT);
    assert_string_equal(err.message, "f: there is no kernel `al`: choose one of shift, all");
    assert_int_equal(tw_document_find_kernel(document, "all", &kernel, &err), TW_OK);
    const tw_signature *signature = &tw_document_outline(document)->kernels[kernel];
    tw_text list = {0};
    for (int k = 0; k < signature->parameter_count; k++) {
        const tw_parameter *p = &signature->parameters[k];
        tw_text_format(&list, "%s/%d%s%s%s%s; ", p->name, p->rank, p->is_required ? " needed" : "",
                       p->is_output ? " out" : "", p->is_list ? " list" : "",
                       p->column_major ? " columns" : "");
    }
    assert_string_equal(tw_text_string(&list), "a/1 needed columns; b/1 out; c/1 needed out; "
                                               "edge/0 needed; gain/0; rows/1 out list; ");
    tw_text_release(&list);
    tw_document_destroy(document);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arrays_and_the_caller_give_sizes_and_types),
        cmocka_unit_test(a_check_invents_sizes_and_covers_unused_declarations),
        cmocka_unit_test(parameters_are_listed_before_sizes_are_known),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
