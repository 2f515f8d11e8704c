/* tilewright bench: times a kernel, and sets its rate beside the machine's roofline. */
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "cli/cli.h"
#include "runtime/gpu/ceilings.h"
#include "runtime/plan.h"
#include "runtime/roofline.h"
#include "runtime/threads.h"

enum { MIN_SAMPLES = 3, MAX_BATCH = 1 << 20, MAX_SAMPLES = 255 };
#define SAMPLE_SECONDS 1e-3
#define TOTAL_SECONDS 0.5

typedef struct {
    double best, median; /* seconds a run */
    int64_t runs;
    int threads;
    tw_device *device; /* or NULL */
    tw_work work;
    tw_roofline roofline;
} report;

/* A GPU has a `timer`. It starts behind one more run, so that it need not wait for the host. */
static tw_status time_runs(tw_plan *plan, tw_timer *timer, int64_t runs, double *seconds,
                           tw_error *err)
{
    if (timer) {
        TW_TRY(tw_plan_run(plan, err));
        TW_TRY(tw_timer_start(timer, plan->stream, err));
    }
    double start = tw_clock_seconds();
    for (int64_t k = 0; k < runs; k++)
        TW_TRY(tw_plan_run(plan, err));
    *seconds = tw_clock_seconds() - start;
    return timer ? tw_timer_stop(timer, plan->stream, seconds, err) : TW_OK;
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static tw_status measure(tw_plan *plan, tw_timer *timer, report *found, tw_error *err)
{
    TW_TRY(tw_plan_run(plan, err));
    double samples[MAX_SAMPLES];
    double total = 0;
    int64_t batch = 1;
    int count = 0;
    while (count < MAX_SAMPLES && (count < MIN_SAMPLES || total < TOTAL_SECONDS)) {
        TW_TRY(time_runs(plan, timer, batch, &samples[count], err));
        total += samples[count++];
        if (samples[count - 1] < SAMPLE_SECONDS && batch < MAX_BATCH) {
            /* Too short for the clock: start again with more runs in each. */
            batch *= 2;
            total = count = 0;
        }
    }
    qsort(samples, (size_t)count, sizeof *samples, compare);
    found->best = samples[0] / (double)batch;
    found->median = samples[count / 2] / (double)batch;
    found->runs = batch * count;
    return TW_OK;
}

static tw_status measure_on_device(tw_plan *plan, report *found, tw_error *err)
{
    tw_timer *timer;
    TW_TRY(tw_timer_create(plan->device, &timer, err));
    tw_status status = measure(plan, timer, found, err);
    tw_timer_destroy(timer);
    TW_TRY(status);
    tw_ceilings ceilings;
    TW_TRY(tw_ceilings_measure(plan->device, &ceilings, err));
    tw_ceilings_roofline(&ceilings, &found->work, &found->roofline);
    return TW_OK;
}

static void print_json(const char *kernel, const report *found)
{
    double bytes = found->work.bytes_read + found->work.bytes_written;
    printf("{\"kernel\": \"");
    for (const unsigned char *at = (const unsigned char *)kernel; *at; at++)
        printf(*at < ' ' || *at == '"' || *at == '\\' ? "\\u%04x" : "%c", *at);
    if (found->device)
        printf("\", \"device\": \"cuda:%d", tw_device_ordinal(found->device));
    printf("\", \"tuned\": %s, \"threads\": %d, \"runs\": %lld, \"seconds\": %.6g, "
           "\"median_seconds\": %.6g, \"flops\": %.17g, \"bytes\": %.17g, \"gflops\": %.6g, "
           "\"gbytes_per_second\": %.6g, \"roofline\": {\"seconds\": %.6g, \"fraction\": %.4g, "
           "\"bound\": \"%s\", \"peak_gflops\": %.6g, \"gbytes_per_second\": %.6g}}\n",
           found->work.tuned ? "true" : "false", found->threads, (long long)found->runs,
           found->best, found->median, found->work.flops, bytes,
           1e-9 * found->work.flops / found->best, 1e-9 * bytes / found->best,
           found->roofline.seconds, found->roofline.seconds / found->best,
           found->roofline.memory_bound ? "memory" : "compute", 1e-9 * found->roofline.peak,
           1e-9 * found->roofline.bandwidth);
}

static void print_text(const char *kernel, const report *found)
{
    double bytes = found->work.bytes_read + found->work.bytes_written;
    printf("kernel    %s, %s, ", kernel, found->work.tuned ? "tuned" : "not tuned");
    if (found->device)
        printf("on cuda:%d (%s)\n", tw_device_ordinal(found->device),
               tw_device_target(found->device)->machine);
    else
        printf("threads: %d\n", found->threads);
    printf("time      %s (median %s, %lld runs)\n", tw_cli_seconds(found->best).text,
           tw_cli_seconds(found->median).text, (long long)found->runs);
    printf("rate      %.1f GFLOP/s, %.1f GB/s\n", 1e-9 * found->work.flops / found->best,
           1e-9 * bytes / found->best);
    printf("ceilings  %.1f GFLOP/s, %.1f GB/s\n", 1e-9 * found->roofline.peak,
           1e-9 * found->roofline.bandwidth);
    printf("roofline  %s, bound by %s: %.0f%% reached\n",
           tw_cli_seconds(found->roofline.seconds).text,
           found->roofline.memory_bound ? "memory" : "compute",
           100 * found->roofline.seconds / found->best);
}

tw_status tw_cli_bench(tw_cli_job *job, tw_error *err)
{
    /* Left out, an output would be cleared in every run that is timed. */
    TW_TRY(tw_cli_job_complete(job, false, err));
    TW_TRY(tw_cli_job_plan(job, true, err));

    int threads = job->request->options.threads;
    report found = {.threads = threads ? threads : tw_threads_default(),
                    .device = job->plan->device,
                    .work = tw_executable_work(job->plan->executable)};
    if (found.device) {
        found.threads = 1;
        TW_TRY(measure_on_device(job->plan, &found, err));
    } else {
        TW_TRY(measure(job->plan, NULL, &found, err));
        TW_TRY(tw_roofline_measure(threads, &found.work, -1, &found.roofline, err));
    }
    (job->request->json ? print_json : print_text)(job->args->signature->name, &found);
    return TW_OK;
}
