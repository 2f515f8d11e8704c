/* tilewright cache and doctor: the commands about this machine rather than a spec. */
#include <inttypes.h>
#include <string.h>

#include "cli/cli.h"
#include "codegen/binary.h"
#include "codegen/cache.h"
#include "codegen/compiler.h"
#include "runtime/blas.h"
#include "runtime/threads.h"
#include "runtime/worker.h"
#include "tuner/winners.h"

static void print_usage(const tw_cache_usage *usage)
{
    printf("%" PRId64 " binaries, %" PRId64 " tuned schedules, %" PRId64
           " schedules from the model; %s\n",
           usage->entries[TW_CACHE_BINARY], usage->entries[TW_CACHE_MEASURED],
           usage->entries[TW_CACHE_MODEL], tw_cli_bytes((double)usage->bytes).text);
}

static tw_status describe_cache(tw_error *err)
{
    char folder[PATH_MAX];
    tw_cache_usage usage;
    TW_TRY(tw_cache_folder(folder, err));
    TW_TRY(tw_cache_measure(&usage, err));
    printf("%s: ", folder);
    print_usage(&usage);
    return TW_OK;
}

static tw_status list_cache(tw_error *err)
{
    TW_TRY(describe_cache(err));
    tw_text winners = {0};
    tw_status status = tw_winners_list(&winners, err);
    fputs(tw_text_string(&winners), stdout);
    tw_text_release(&winners);
    return status;
}

static tw_status clear_cache(tw_error *err)
{
    tw_cache_usage removed;
    TW_TRY(tw_cache_clear(&removed, err));
    printf("removed ");
    print_usage(&removed);
    return TW_OK;
}

int tw_cli_cache(const tw_cli_request *request)
{
    const char *verb = request->word_count ? request->words[0] : "";
    if (strcmp(verb, "export") == 0 || strcmp(verb, "import") == 0)
        return tw_cli_misuse("this version has no cache %s; copy the cache folder instead", verb);
    bool list = strcmp(verb, "list") == 0;
    if (request->word_count != 1 || (!list && strcmp(verb, "clear") != 0))
        return tw_cli_misuse("cache takes one word: list or clear");
    tw_error err;
    return (list ? list_cache : clear_cache)(&err) == TW_OK ? 0 : tw_cli_fail(&err);
}

static tw_status examine_target(tw_error *err)
{
    tw_target target;
    TW_TRY(tw_target_find("native", &target, err));
    printf("%s on %s: %d vector registers of %d bytes\n", target.name, target.machine,
           target.registers, target.vector_bytes);
    printf("%-10s", "caches");
    for (int level = 0; level < 3; level++)
        printf("L%d %s%s", level + 1, tw_cli_bytes((double)target.cache_bytes[level]).text,
               level < 2 ? ", " : "\n");
    return TW_OK;
}

static tw_status examine_threads(tw_error *err)
{
    (void)err;
    printf("%d\n", tw_threads_default());
    return TW_OK;
}

/* Finding a compiler proves little, so this also builds and loads a trivial library. */
static tw_status examine_compiler(tw_error *err)
{
    tw_target target;
    tw_compiler compiler;
    tw_binary *binary;
    TW_TRY(tw_target_find("native", &target, err));
    TW_TRY(tw_compiler_find(&compiler, err));
    TW_TRY(tw_binary_load("int tw_doctor;\n", &target, false, &binary, err));
    tw_binary_destroy(binary);
    tw_text version = {0};
    tw_status status = tw_compiler_version(&compiler, &version, err);
    if (status == TW_OK)
        printf("%s: %s\n", compiler.path, tw_text_string(&version));
    tw_text_release(&version);
    return status;
}

static tw_status examine_cache(tw_error *err)
{
    TW_TRY(tw_cache_check(err));
    return describe_cache(err);
}

static tw_status examine_worker(tw_error *err)
{
    char path[PATH_MAX];
    TW_TRY(tw_worker_find(path, err));
    puts(path);
    return TW_OK;
}

static tw_status examine_blas(tw_error *err)
{
    (void)err;
    const char *identity = tw_blas_identity();
    puts(identity ? identity : "OpenBLAS is not installed, so tuning will not try it");
    return TW_OK;
}

int tw_cli_doctor(const tw_cli_request *request)
{
    (void)request;
    static const struct {
        const char *label;
        tw_status (*examine)(tw_error *err);
    } parts[] = {
        {"target", examine_target}, {"threads", examine_threads}, {"compiler", examine_compiler},
        {"cache", examine_cache},   {"worker", examine_worker},   {"blas", examine_blas},
    };
    int exit_status = 0;
    printf("%-10s%s\n", "version", TW_VERSION);
    for (size_t k = 0; k < sizeof parts / sizeof *parts; k++) {
        tw_error err;
        printf("%-10s", parts[k].label);
        if (parts[k].examine(&err) != TW_OK) {
            printf("PROBLEM: %s\n", err.message);
            exit_status = TW_EXIT_FAILURE;
        }
    }
    return exit_status;
}
