/* Lists the pairs of variants in a PLINK fileset that are in linkage disequilibrium. The arithmetic
 * is all in specs/genomics/linkage.yaml. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <tilewright.h>

#include "ccsd/fail.h"
#include "common/options.h"
#include "genotypes.h"

typedef struct {
    const char *out;
    double cutoff;
    tw_options options;
} request;

static void check(tw_status status, const tw_error *err)
{
    if (status != TW_OK)
        fail("%s", err->message);
}

static tw_plan *make_plan(const request *r, const tw_spec *spec, const genotypes *set)
{
    static const char *const names[PLANE_COUNT] = {"called", "homozygous", "two"};
    const int64_t extents[] = {set->variants, set->words};
    tw_args *args;
    tw_plan *plan;
    tw_error err;
    check(tw_args_create(spec, NULL, &args, &err), &err);
    for (plane p = CALLED; p < PLANE_COUNT; p++)
        check(tw_args_set_memory(args, names[p], TW_U64, 2, extents, NULL, set->planes[p], &err),
              &err);
    check(tw_args_set_scalar(args, "cutoff", TW_F64, &r->cutoff, &err), &err);
    check(tw_plan_create(args, &r->options, &plan, &err), &err);
    tw_args_destroy(args);
    return plan;
}

/* Variants' numbers are exact as doubles too. The caller frees the copy. */
static double *read_list(const tw_plan *plan, const char *name)
{
    const tw_array *list = tw_plan_result(plan, name);
    double *values = zeros((size_t)tw_array_extents(list)[0]);
    tw_error err;
    check(tw_array_read(list, TW_F64, NULL, values, &err), &err);
    return values;
}

static void write_pairs(const request *r, const tw_plan *plan, const genotypes *set)
{
    const char *name = r->out ? r->out : "the standard output";
    FILE *out = r->out ? fopen(r->out, "w") : stdout;
    if (!out)
        fail("%s: %s", name, strerror(errno));
    int64_t count = tw_array_extents(tw_plan_result(plan, "value"))[0];
    double *first = read_list(plan, "first"), *second = read_list(plan, "second");
    double *value = read_list(plan, "value");
    fputs("CHR_A\tBP_A\tSNP_A\tCHR_B\tBP_B\tSNP_B\tR2\n", out);
    for (int64_t k = 0; k < count; k++)
        fprintf(out, "%s\t%s\t%.6g\n", set->labels[(int64_t)first[k]],
                set->labels[(int64_t)second[k]], value[k]);
    if (ferror(out) || fclose(out))
        fail("%s: %s", name, strerror(errno));
    fprintf(stderr, "%" PRId64 " variants, %" PRId64 " samples, %" PRId64 " pairs\n", set->variants,
            set->samples, count);
    free(first);
    free(second);
    free(value);
}

int main(int argc, char **argv)
{
    request r = {.cutoff = 0.2};
    const setting settings[] = {
        {"cutoff", "the least r squared that is listed", .real = &r.cutoff, .least = 0, .most = 1},
        {"out", "a file for the pairs, instead of the standard output", .path = &r.out},
        {0}};
    char **operands = read_command(argc, argv, &(command){"PREFIX", 1, 1, settings}, &r.options);
    genotypes set = genotypes_read(operands[0]);
    tw_spec *spec;
    tw_error err;
    check(tw_spec_load(SOURCE_FOLDER "/specs/genomics/linkage.yaml", &spec, &err), &err);
    tw_plan *plan = make_plan(&r, spec, &set);
    check(tw_plan_run(plan, &err), &err);
    write_pairs(&r, plan, &set);
    tw_plan_destroy(plan);
    tw_spec_destroy(spec);
    genotypes_release(&set);
    return 0;
}
