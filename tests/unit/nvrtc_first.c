/* First-call schedules compile without spills, and their source compiles alone under nvcc.
 *
 * TILEWRIGHT_TEST_LISTS names a folder with the benchmark's lists of cases, to check those too. */
#include <glob.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/process.h"
#include "codegen/gpu/nvrtc.h"
#include "tests/support/einsum.h"
#include "tests/support/sandbox.h"

enum { MOST_WHEN_QUICK = 2 }; /* kernels of one plan, and plans of one spec */

static tw_plan *plan_for(const tw_spec *spec, const char *kernel, const char *target)
{
    tw_args *args;
    tw_plan *plan;
    tw_error err;
    test_require(tw_args_create(spec, kernel, &args, &err), &err);
    test_require(
        tw_plan_create(args, &(tw_options){.target = target, .untuned = true}, &plan, &err), &err);
    tw_args_destroy(args);
    return plan;
}

static int count_spills(const tw_plan *plan, const char *name, const char *target_name)
{
    tw_target target;
    tw_error err;
    test_require(tw_target_find(target_name, &target, &err), &err);
    for (int k = 0, spills = 0;; k++) {
        char *source;
        test_require(tw_plan_emit(plan, k, &source, &err), &err);
        assert_true(source || k > 0);
        if (!source || (k == MOST_WHEN_QUICK && !test_is_long())) {
            free(source);
            return spills;
        }
        tw_text cubin = {0};
        tw_resources used;
        test_require(tw_nvrtc_compile(source, &target, &cubin, &used, &err), &err);
        assert_true(used.registers > 0); /* or else the compiler did not say */
        if (used.spill_bytes)
            print_message("%s: kernel %d for %s spills %d bytes, with %d registers\n", name, k,
                          target_name, used.spill_bytes, used.registers);
        spills += used.spill_bytes > 0;
        tw_text_release(&cubin);
        free(source);
    }
}

/* Over every kernel and target; if it `is_sampled`, the first few take turns at the targets.
 * Destroys the spec. */
static int spills_of_spec(tw_spec *spec, const char *name, bool is_sampled)
{
    static const char *const targets[] = {"sm_80", "sm_90", "sm_100", "sm_120"};
    int spills = 0;
    for (int k = 0; tw_spec_kernel(spec, k) && !(is_sampled && k == MOST_WHEN_QUICK); k++) {
        int turn = (k + (int)strlen(name)) % TW_COUNT(targets);
        for (int t = 0; t < TW_COUNT(targets); t++) {
            if (t != turn && is_sampled)
                continue;
            tw_plan *plan = plan_for(spec, tw_spec_kernel(spec, k), targets[t]);
            spills += count_spills(plan, name, targets[t]);
            tw_plan_destroy(plan);
        }
    }
    tw_spec_destroy(spec);
    return spills;
}

static bool spills_nothing(const test_einsum *c)
{
    tw_text text = {0};
    tw_spec *spec;
    tw_error err;
    test_einsum_spec(c, &text);
    test_require(tw_spec_load_text(tw_text_string(&text), &spec, &err), &err);
    tw_text_release(&text);
    return spills_of_spec(spec, c->name, !test_is_long() && !getenv("TILEWRIGHT_TEST_LISTS")) == 0;
}

static void contractions_permutations_and_reductions(void **state)
{
    (void)state;
    static const test_einsum cases[] = {
        {"gemm_f32", "ik,kj->ij", "4096", TW_F32, "="},
        {"gemm_f64", "ki,kj->ij", "3001", TW_F64, "+="},
        {"gemm_c64", "ik,jk->ij", "2000", TW_C64, "="},
        {"gemm_c128", "ik,kj->ji", "2048", TW_C128, "="},
        {"two_sums", "aebf,fdec->abcd", "70", TW_F64, "="},
        {"batched", "bik,bkj->bij", "50,b=3000", TW_F64, "="},
        {"long_sum", "ik,jk->ij", "24,k=2000000", TW_F64, "="},
        {"short_sum", "dkab,cdij->abcijk", "20", TW_F64, "-="},
        {"transpose", "ab->ba", "7001", TW_F32, "="},
        {"four_axes", "abcd->dbca", "90", TW_F64, "+="},
        {"reversal", "abcdef->fedcba", "15", TW_C128, "="},
        {"total", "a->", "100000000", TW_F32, "="},
        {"columns", "ab->b", "9000", TW_F64, "="},
        {"middle", "abc->b", "300", TW_C64, "="},
    };
    int spills = 0;
    for (int k = 0; k < TW_COUNT(cases); k++)
        spills += !spills_nothing(&cases[k]);
    assert_int_equal(spills, 0);
}

static void example_specs(void **state)
{
    (void)state;
    glob_t found;
    assert_int_equal(glob(TW_SOURCE_DIR "/specs/*/*.yaml", 0, NULL, &found), 0);
    int spills = 0;
    for (size_t k = 0; k < found.gl_pathc; k++) {
        tw_spec *spec;
        tw_error err;
        const char *name = strrchr(found.gl_pathv[k], '/') + 1;
        /* Planning these compiles dozens of long kernels. */
        if (!test_is_long() &&
            (strcmp(name, "euler.yaml") == 0 || strcmp(name, "riemann.yaml") == 0))
            continue;
        test_require(tw_spec_load(found.gl_pathv[k], &spec, &err), &err);
        spills += spills_of_spec(spec, name, !test_is_long());
    }
    globfree(&found);
    assert_int_equal(spills, 0);
}

static void listed_cases(void **state)
{
    (void)state;
    const char *folder = getenv("TILEWRIGHT_TEST_LISTS");
    if (!folder)
        skip();
    assert_int_equal(test_einsum_check_lists(folder, "*", spills_nothing), 0);
}

static void source_compiles_alone_under_nvcc(void **state)
{
    const test_sandbox *sandbox = *state;
    char path[PATH_MAX], output[PATH_MAX], *source;
    tw_path_join(path, sandbox->root, "kernel.cu");
    tw_path_join(output, sandbox->root, "kernel.o");
    tw_spec *spec;
    tw_error err;
    test_require(tw_spec_load_text("tensors:\n  A: c128[300, 300]\n  C: c128[300, 300]\n"
                                   "equations: |\n  C[i,j] = exp(sum[k](A[i,k] * A[k,j]))\n",
                                   &spec, &err),
                 &err);
    tw_plan *plan = plan_for(spec, NULL, "sm_90");
    test_require(tw_plan_emit(plan, 0, &source, &err), &err);
    test_require(tw_file_write(path, source, strlen(source), 0600, &err), &err);
    free(source);
    tw_plan_destroy(plan);
    tw_spec_destroy(spec);
    setenv("TMPDIR", sandbox->root, 1); /* nvcc passes it to a shell */
    char *command[] = {"nvcc", "-arch=sm_90", "-Werror=all-warnings", "-c", path, "-o",
                       output, NULL};
    pid_t child;
    if (posix_spawnp(&child, command[0], NULL, NULL, command, environ) != 0)
        skip();
    assert_int_equal(tw_process_wait(child), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(contractions_permutations_and_reductions),
        cmocka_unit_test(example_specs),
        cmocka_unit_test(listed_cases),
        TEST_IN_SANDBOX(source_compiles_alone_under_nvcc),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
