/* Runs the parser and the checker, and compares what they say with what they should. */
#include "tests/support/front.h"

#include <stdio.h>
#include <string.h>

static tw_status compile(const char *spec, const tw_binding *binding, tw_text *printed,
                         tw_error *err)
{
    tw_document *document;
    TW_TRY(tw_document_parse(spec, strlen(spec), "spec.yaml", &document, err));
    tw_arena arena = {0};
    const tw_program *program;
    tw_status status =
        tw_document_bind(document, 0, binding ? binding : &(tw_binding){0}, &arena, &program, err);
    if (status == TW_OK)
        tw_program_print(program, printed);
    tw_arena_release(&arena);
    tw_document_destroy(document);
    return status;
}

bool test_front_prints(const char *spec, const tw_binding *binding, const char *expected)
{
    tw_text printed = {0};
    tw_error err;
    bool compiled = compile(spec, binding, &printed, &err) == TW_OK;
    const char *found = compiled ? tw_text_string(&printed) : err.message;
    bool matches = compiled && strcmp(found, expected) == 0;
    if (!matches)
        print_error("expected:\n%.400sfound:\n%.500s\n\n", expected, found);
    tw_text_release(&printed);
    return matches;
}

static void spell_place(const char *text, const char *mark, char place[64])
{
    int line = 1, column = 1;
    for (const char *c = text; c < mark; c++) {
        line += *c == '\n';
        column = *c == '\n' ? 1 : column + (((unsigned char)*c & 0xc0) != 0x80);
    }
    snprintf(place, 64, "spec.yaml:%d:%d: error: ", line, column);
}

bool test_front_refuses(const char *marked, const tw_binding *binding, tw_status status,
                        const char *words)
{
    const char *mark = strchr(marked, '@');
    char place[64] = "spec.yaml:";
    tw_text spec = {0}, printed = {0};
    tw_text_append(&spec, marked, strcspn(marked, "@"));
    if (mark) {
        tw_text_add(&spec, mark + 1);
        spell_place(marked, mark, place);
    }
    tw_error err = {.message = "it was accepted"};
    bool matches = compile(tw_text_string(&spec), binding, &printed, &err) == status &&
                   strncmp(err.message, place, strlen(place)) == 0 && strstr(err.message, words);
    if (!matches)
        print_error("expected: %s%s\nfound:    %.600s\n\n", place, words, err.message);
    tw_text_release(&spec);
    tw_text_release(&printed);
    return matches;
}
