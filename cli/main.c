/* Reads the command line, and starts the command that it names. */
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "cli/cli.h"
#include "runtime/plan.h"
#include "runtime/units.h"

static const char usage[] =
    "usage: tilewright COMMAND ...\n"
    "\n"
    "  check   SPEC                                   find the mistakes in a spec\n"
    "  run     SPEC [ARG...] [--out DIR] [--random] [--reference]\n"
    "                                                 write each output to DIR/NAME.npy\n"
    "  tune    SPEC... [ARG...] [--budget 30s]        search for faster kernels, and keep them\n"
    "  bench   SPEC [ARG...] [--json]                 time a kernel against the roofline\n"
    "  explain SPEC [ARG...] [--target NAME]          show what is computed, and how\n"
    "  emit    SPEC [ARG...] [--target NAME] --out DIR\n"
    "                                                 write the generated source\n"
    "  cache   list | clear                           show or remove what is remembered\n"
    "  doctor  [--device NAME]                         check the compiler, machine and cache\n"
    "\n"
    "An ARG is NAME=number for a size or scalar, NAME=type, or NAME=file.npy.\n"
    "\n"
    "  --kernel NAME   which kernel of the spec\n"
    "  --device NAME   cpu (the default), cuda, cuda:N, or auto: a GPU if there is one\n"
    "  --threads N     default: OMP_NUM_THREADS, or the cores allowed\n"
    "  --memory 2G     cap on scratch, temporaries and copies of arguments\n"
    "  --layout NAME   of the tensors that the command allocates: auto, dense, soa, rows+split, "
    "...\n"
    "  --untuned       take the cost model's schedule even if a tuned one is remembered\n"
    "  --random        fill the inputs that were not given with random numbers\n"
    "  --reference     run the plain evaluator instead of generated code\n"
    "  --target NAME   native (the default), avx2, avx512, neon, or a GPU such as sm_90\n"
    "\n"
    "TILEWRIGHT_CACHE names the cache folder, and TILEWRIGHT_CC the C compiler.\n";

enum {
    WORD = 1, /* getopt's code for an argument that is not an option */
    KERNEL = 1 << 8,
    DEVICE = 1 << 9,
    THREADS = 1 << 10,
    MEMORY = 1 << 11,
    OUT = 1 << 12,
    RANDOM = 1 << 13,
    REFERENCE = 1 << 14,
    UNTUNED = 1 << 15,
    BUDGET = 1 << 16,
    JSON = 1 << 17,
    TARGET = 1 << 18,
    RANKS = 1 << 19,
    ASSIGNMENTS = 1 << 20,
    LAYOUT = 1 << 21,
    COMMON = KERNEL | DEVICE | THREADS | MEMORY,
    PLANNING = COMMON | LAYOUT | ASSIGNMENTS,
    GO_ON = -1, /* in place of an exit status */
    DEFAULT_BUDGET = 30
};

static const struct option options[] = {
    {"kernel", required_argument, NULL, KERNEL},
    {"device", required_argument, NULL, DEVICE},
    {"threads", required_argument, NULL, THREADS},
    {"memory", required_argument, NULL, MEMORY},
    {"layout", required_argument, NULL, LAYOUT},
    {"out", required_argument, NULL, OUT},
    {"random", no_argument, NULL, RANDOM},
    {"reference", no_argument, NULL, REFERENCE},
    {"untuned", no_argument, NULL, UNTUNED},
    {"budget", required_argument, NULL, BUDGET},
    {"json", no_argument, NULL, JSON},
    {"target", required_argument, NULL, TARGET},
    {"ranks", required_argument, NULL, RANKS},
    {"help", no_argument, NULL, 'h'},
    {0},
};

typedef struct {
    const char *name;
    int accepts;
    int most_words;
    tw_cli_action *action; /* for a command on specs */
    bool all_kernels;
    int (*start)(const tw_cli_request *request); /* for the others */
} command;

static const command commands[] = {
    {"check", COMMON, INT_MAX, tw_cli_check, true, NULL},
    {"run", PLANNING | OUT | RANDOM | REFERENCE | UNTUNED, 1, tw_cli_run, false, NULL},
    {"tune", PLANNING | BUDGET, INT_MAX, tw_cli_tune, true, NULL},
    {"bench", PLANNING | JSON | UNTUNED, 1, tw_cli_bench, false, NULL},
    {"explain", PLANNING | TARGET | RANKS | REFERENCE | UNTUNED, 1, tw_cli_explain, true, NULL},
    {"emit", PLANNING | TARGET | OUT | UNTUNED, 1, tw_cli_emit, true, NULL},
    {"cache", 0, 2, NULL, false, tw_cli_cache},
    {"doctor", DEVICE, 0, NULL, false, tw_cli_doctor},
};

static int help(void)
{
    fputs(usage, stdout);
    return 0;
}

static int take_word(const command *chosen, char *word, tw_cli_request *request)
{
    char *equals = word + strcspn(word, "=/");
    if (*equals != '=' || equals == word || request->word_count == 0) {
        if (request->word_count == chosen->most_words)
            return tw_cli_misuse("%s does not expect '%s'%s", chosen->name, word,
                                 chosen->action ? "; an argument is written NAME=VALUE" : "");
        request->words[request->word_count++] = word;
        return GO_ON;
    }
    if (!(chosen->accepts & ASSIGNMENTS))
        return tw_cli_misuse("%s takes no arguments such as '%s'", chosen->name, word);
    *equals = '\0';
    for (int k = 0; k < request->assignment_count; k++)
        if (strcmp(request->assignments[k].name, word) == 0)
            return tw_cli_misuse("%s is given twice", word);
    request->assignments[request->assignment_count++] = (tw_cli_assignment){word, equals + 1};
    return GO_ON;
}

static tw_status read_count(const char *text, int *count, tw_error *err)
{
    char *end;
    long number = strtol(text, &end, 10);
    if (*end || number < 1 || number > INT_MAX)
        return tw_error_set(err, TW_ERR_ARGUMENT, "'%s' is not a positive whole number", text);
    *count = (int)number;
    return TW_OK;
}

static tw_status take_option(int option, const char *value, tw_cli_request *request, tw_error *err)
{
    int ranks = 1;
    request->random |= option == RANDOM;
    request->json |= option == JSON;
    request->options.reference |= option == REFERENCE;
    request->options.untuned |= option == UNTUNED;
    switch (option) {
    case KERNEL:
        request->kernel = value;
        return TW_OK;
    case OUT:
        request->out = value;
        return TW_OK;
    case TARGET:
        request->options.target = value;
        return TW_OK;
    case DEVICE:
        request->options.device = value;
        return tw_options_check(&request->options, err);
    case LAYOUT:
        request->options.layout = value;
        return tw_options_check(&request->options, err);
    case THREADS:
        TW_TRY(read_count(value, &request->options.threads, err));
        return tw_options_check(&request->options, err);
    case MEMORY:
        return tw_bytes_parse(value, &request->options.memory, err);
    case BUDGET:
        return tw_seconds_parse(value, &request->budget, err);
    case RANKS:
        TW_TRY(read_count(value, &ranks, err));
        return ranks == 1
                   ? TW_OK
                   : tw_error_set(err, TW_ERR_ARGUMENT, "this version runs on one rank only");
    default:
        return TW_OK;
    }
}

static int parse(const command *chosen, int count, char **words, tw_cli_request *request)
{
    int status = GO_ON;
    int index = 0;
    tw_error err;
    for (int option;
         status == GO_ON && (option = getopt_long(count, words, "-:h", options, &index)) != -1;) {
        if (option == WORD)
            status = take_word(chosen, optarg, request);
        else if (option == 'h')
            status = help();
        else if (option == ':')
            status = tw_cli_misuse("%s needs a value", words[optind - 1]);
        else if (option == '?' && optopt > 0 && optopt < KERNEL)
            status = tw_cli_misuse("unknown option '-%c'", optopt);
        else if (option == '?')
            status = tw_cli_misuse("unknown option '%s'", words[optind - 1]);
        else if (!(chosen->accepts & option))
            status = tw_cli_misuse("%s does not take --%s", chosen->name, options[index].name);
        else if (take_option(option, optarg, request, &err) != TW_OK)
            status = tw_cli_misuse("--%s: %s", options[index].name, err.message);
    }
    for (int k = optind; status == GO_ON && k < count; k++)
        status = take_word(chosen, words[k], request);
    return status;
}

static int start(const command *chosen, const tw_cli_request *request)
{
    if (!chosen->action)
        return chosen->start(request);
    if (request->word_count == 0)
        return tw_cli_misuse("%s needs a spec", chosen->name);
    if (chosen->action == tw_cli_emit && !request->out)
        return tw_cli_misuse("emit needs --out DIR");
    return tw_cli_jobs_run(request, chosen->action, chosen->all_kernels);
}

static int parse_and_start(const command *chosen, int count, char **words)
{
    const char **plain = calloc((size_t)count, sizeof *plain);
    tw_cli_assignment *assignments = calloc((size_t)count, sizeof *assignments);
    tw_cli_request request = {.words = plain, .assignments = assignments, .budget = DEFAULT_BUDGET};
    int status = plain && assignments ? parse(chosen, count, words, &request)
                                      : tw_cli_fail(&(tw_error){TW_ERR_MEMORY, "out of memory"});
    if (status == GO_ON)
        status = start(chosen, &request);
    free(plain);
    free(assignments);
    return status;
}

static int dispatch(int count, char **words)
{
    if (count == 0) {
        fputs(usage, stderr);
        return TW_EXIT_USAGE;
    }
    if (strcmp(words[0], "--help") == 0 || strcmp(words[0], "-h") == 0 ||
        strcmp(words[0], "help") == 0)
        return help();
    if (strcmp(words[0], "--version") == 0) {
        puts("tilewright " TW_VERSION);
        return 0;
    }
    for (int k = 0; k < TW_COUNT(commands); k++)
        if (strcmp(words[0], commands[k].name) == 0)
            return parse_and_start(&commands[k], count, words);
    return tw_cli_misuse("unknown command '%s'", words[0]);
}

int main(int argc, char **argv)
{
    int status = dispatch(argc - 1, argv + 1);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        fprintf(stderr, "tilewright: cannot write to standard output: %s\n", strerror(errno));
        return TW_EXIT_FAILURE;
    }
    return status;
}
