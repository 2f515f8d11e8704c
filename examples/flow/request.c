/* The command line of a fluid example, and its scalars. */
#include <getopt.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "flow.h"

enum { MOST_CELLS = 1 << 16 };

static void print_usage(FILE *file, const char *program, const char *const *problems)
{
    fprintf(file, "usage: %s [", program);
    for (int k = 0; problems[k]; k++)
        fprintf(file, "%s%s", k ? "|" : "", problems[k]);
    fputs("] [--cells N] [--end TIME] [--picture FILE.ppm] [--state FILE.npy]\n"
          "       [--device cpu|cuda|auto] [--reference]\n",
          file);
}

/* Returns what is wrong with the option, or NULL. */
static const char *read_option(int letter, request *wanted)
{
    char *rest;
    if (letter == 'c') {
        long cells = strtol(optarg, &rest, 10);
        wanted->cells = (size_t)cells;
        if (*rest || cells < 1 || cells > MOST_CELLS)
            return "--cells needs a whole number from 1 to 65536\n";
    } else if (letter == 'e') {
        wanted->end = strtod(optarg, &rest);
        if (*rest || !isfinite(wanted->end) || wanted->end <= 0)
            return "--end needs a positive time\n";
    } else if (letter == 'p') {
        wanted->picture = optarg;
    } else if (letter == 's') {
        wanted->state = optarg;
    } else if (letter == 'd') {
        wanted->options.device = optarg;
    } else if (letter == 'r') {
        wanted->options.reference = true;
    } else {
        return "";
    }
    return NULL;
}

request read_request(int argc, char **argv, const char *const *problems, size_t cells)
{
    static const struct option known[] = {
        {"cells", required_argument, NULL, 'c'},   {"end", required_argument, NULL, 'e'},
        {"picture", required_argument, NULL, 'p'}, {"state", required_argument, NULL, 's'},
        {"device", required_argument, NULL, 'd'},  {"reference", no_argument, NULL, 'r'},
        {"help", no_argument, NULL, 'h'},          {0}};
    request wanted = {.cells = cells};
    const char *cause = NULL;
    for (int letter; !cause && (letter = getopt_long(argc, argv, "h", known, NULL)) != -1;) {
        if (letter == 'h') {
            print_usage(stdout, argv[0], problems);
            exit(0);
        }
        cause = read_option(letter, &wanted);
    }
    while (optind < argc && problems[wanted.problem] &&
           strcmp(problems[wanted.problem], argv[optind]) != 0)
        wanted.problem++;
    if (!cause && (optind < argc - 1 || !problems[wanted.problem]))
        cause = "name one of the problems, or none\n";
    if (!cause)
        return wanted;
    fputs(cause, stderr);
    print_usage(stderr, argv[0], problems);
    exit(2);
}

void set_real(tw_plan *plan, const char *name, double value)
{
    tw_error err;
    check(tw_plan_set_scalar(plan, name, TW_F64, &value, &err), &err);
}

double read_real(workspace *w, const char *name)
{
    double value;
    workspace_read(w, name, &value);
    return value;
}
