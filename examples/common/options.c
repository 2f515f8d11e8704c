/* Command lines. */
#include "options.h"

#include <assert.h>
#include <getopt.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_SETTINGS = 16 };

_Noreturn static void show_usage(const char *program, const command *wanted, int status)
{
    FILE *file = status ? stderr : stdout;
    fprintf(file, "usage: %s [OPTION...] %s\n", program, wanted->operands);
    for (const setting *s = wanted->settings; s->name; s++)
        fprintf(file, "  --%-10s %-4s  %s\n", s->name, s->path ? "FILE" : (s->count ? "N" : "X"),
                s->meaning);
    fputs("  --device     NAME  cpu, cuda or auto\n"
          "  --reference        use the plain evaluator\n",
          file);
    exit(status);
}

static bool take(const setting *s, const char *text)
{
    if (s->path) {
        *s->path = text;
        return true;
    }
    char *rest;
    double value = strtod(text, &rest);
    if (rest == text || *rest || !(value >= s->least && value <= s->most) ||
        (s->count && value != floor(value))) {
        fprintf(stderr, "--%s needs a %snumber from %.10g to %.10g, not `%s`\n", s->name,
                s->count ? "whole " : "", s->least, s->most, text);
        return false;
    }
    if (s->count)
        *s->count = (size_t)value;
    else
        *s->real = value;
    return true;
}

char **read_command(int argc, char **argv, const command *wanted, tw_options *options)
{
    struct option known[MOST_SETTINGS + 4] = {{"device", required_argument, NULL, 'd'},
                                              {"reference", no_argument, NULL, 'r'},
                                              {"help", no_argument, NULL, 'h'}};
    for (int k = 0; wanted->settings[k].name; k++) {
        assert(k < MOST_SETTINGS);
        known[3 + k] = (struct option){wanted->settings[k].name, required_argument, NULL, k};
    }
    for (int code; (code = getopt_long(argc, argv, "h", known, NULL)) != -1;) {
        if (code == 'd')
            options->device = optarg;
        else if (code == 'r')
            options->reference = true;
        else if (code >= MOST_SETTINGS || !take(&wanted->settings[code], optarg))
            show_usage(argv[0], wanted, code == 'h' ? 0 : 2);
    }
    if (argc - optind < wanted->least || argc - optind > wanted->most) {
        fprintf(stderr, "too %s files are named\n", argc - optind < wanted->least ? "few" : "many");
        show_usage(argv[0], wanted, 2);
    }
    return argv + optind;
}
