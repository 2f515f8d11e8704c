/* The tilewright command: what was asked for, and the commands that do it. */
#ifndef TW_CLI_CLI_H
#define TW_CLI_CLI_H

#include "runtime/args.h"

enum { TW_EXIT_FAILURE = 1, TW_EXIT_USAGE = 2 };

typedef struct {
    char *name;
    const char *value;
} tw_cli_assignment;

typedef struct {
    int word_count; /* specs, or what follows `cache` */
    const char **words;
    int assignment_count;
    tw_cli_assignment *assignments;
    const char *kernel, *out;
    tw_options options;
    double budget;
    bool random, json;
} tw_cli_request;

/* One kernel of one spec, with the request's arguments set. */
typedef struct {
    const tw_cli_request *request;
    const char *path; /* of the spec */
    double share;     /* of the request's kernels that this one is */
    tw_args *args;
    tw_array **arrays;  /* one for each parameter; NULL where none was read or made */
    bool reads_tensors; /* from files, so what it allocates is dense like those */
    tw_plan *plan;      /* NULL until tw_cli_job_plan */
} tw_cli_job;

typedef tw_status tw_cli_action(tw_cli_job *job, tw_error *err);

/* Does `action` to the kernel that was asked for. If none was, does it to every kernel when `all`
 * is set, and otherwise to the only one. Prints the failures, and returns the exit status. */
int tw_cli_jobs_run(const tw_cli_request *request, tw_cli_action *action, bool all);

/* Allocates zeros for parameter `k`, in the library's layout unless the job `reads_tensors`. */
tw_status tw_cli_job_allocate(tw_cli_job *job, int k, tw_error *err);

/* Likewise for every tensor that is still missing, or only for the outputs that need no values. */
tw_status tw_cli_job_complete(tw_cli_job *job, bool inputs_too, tw_error *err);

/* Makes the plan, after filling the inputs that are missing with random numbers if `random`. */
tw_status tw_cli_job_plan(tw_cli_job *job, bool random, tw_error *err);

/* Sets one NAME=VALUE in the job's args. */
tw_status tw_cli_job_assign(tw_cli_job *job, const tw_cli_assignment *assignment, tw_error *err);

tw_cli_action tw_cli_check, tw_cli_run, tw_cli_tune, tw_cli_bench, tw_cli_explain, tw_cli_emit;

/* These need no spec, and return the exit status. */
int tw_cli_cache(const tw_cli_request *request);
int tw_cli_doctor(const tw_cli_request *request);

/* These print to standard error, and return the exit status. */
int tw_cli_fail(const tw_error *err);
int tw_cli_misuse(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* A number with a unit that suits it, such as "12.3 ms". */
typedef struct {
    char text[32];
} tw_cli_amount;

tw_cli_amount tw_cli_seconds(double seconds);
tw_cli_amount tw_cli_bytes(double bytes);

#endif
