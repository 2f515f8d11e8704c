/* Writes `to[i, ...] = from[i, ...]` as a spec, and compiles it like any other. */
#include "runtime/layout/permutation.h"

#include <inttypes.h>
#include <string.h>

#include "runtime/layout/arrange.h"
#include "runtime/overlap.h"

static void write_spec(const tw_array *like, tw_text *text)
{
    static const char *const names[] = {"to", "from"};
    tw_text_add(text, "tensors:");
    for (int k = 0; k < 2; k++) {
        tw_text_format(text, "\n  %s: %s", names[k], tw_types[like->type].name);
        for (int axis = 0; axis < like->rank; axis++)
            tw_text_format(text, "%c%" PRId64, axis ? ',' : '[', like->extents[axis]);
        tw_text_add(text, "]");
    }
    tw_text_add(text, "\nequations: |\n  ");
    for (int k = 0; k < 2; k++) {
        tw_text_add(text, names[k]);
        for (int axis = 0; axis < like->rank; axis++)
            tw_text_format(text, "%cx%d", axis ? ',' : '[', axis);
        tw_text_add(text, k ? "]\n" : "] = ");
    }
}

tw_status tw_permutation_make(tw_permutation *p, const tw_array *to, const tw_array *from,
                              const tw_settings *settings, tw_error *err)
{
    tw_array sides[2] = {*to, *from};
    tw_arrays_flatten(&sides[0], &sides[1]);
    tw_text text = {0};
    write_spec(&sides[0], &text);
    tw_status status = tw_text_status(&text, err);
    if (status == TW_OK)
        status = tw_document_parse(text.data, text.length, "<conversion>", &p->document, err);
    tw_text_release(&text);
    TW_TRY(status);
    const tw_program *program;
    TW_TRY(tw_document_bind(p->document, 0, &(tw_binding){0}, &p->arena, &program, err));
    tw_view views[2] = {tw_array_view(&sides[0]), tw_array_view(&sides[1])};
    tw_settings own = {.target = settings->target,
                       .threads = settings->threads,
                       .untuned = settings->untuned,
                       .device = settings->device};
    TW_TRY(tw_executable_create(program, views, &own, &p->executable, err));
    return tw_executable_load(p->executable, err);
}

tw_status tw_permutation_run(const tw_permutation *p, void *to, void *from, void *stream,
                             tw_error *err)
{
    void *data[] = {to, from};
    return tw_executable_call(p->executable, &(tw_call){.data = data, .stream = stream}, err);
}

void tw_permutation_release(tw_permutation *p)
{
    tw_executable_destroy(p->executable);
    tw_arena_release(&p->arena);
    tw_document_destroy(p->document);
    *p = (tw_permutation){0};
}

static bool is_worth_compiling(const tw_array *to, const tw_array *from)
{
    uintptr_t addresses = (uintptr_t)to->data | (uintptr_t)from->data;
    return to->type == from->type && tw_array_is_arranged(to) != tw_array_is_arranged(from) &&
           tw_array_count(to) * tw_types[to->type].size >= TW_LARGE_ARRAY_BYTES &&
           addresses % (uintptr_t)tw_types[tw_types[to->type].part].size == 0 &&
           !tw_array_overlaps_itself(to);
}

/* Without a compiler, the plain copy does it. */
tw_status tw_array_transfer(const tw_array *to, const tw_array *from, const char *name,
                            tw_error *err)
{
    tw_permutation permutation = {0};
    bool is_done = is_worth_compiling(to, from) &&
                   tw_permutation_make(&permutation, to, from, &(tw_settings){0}, NULL) == TW_OK &&
                   tw_permutation_run(&permutation, to->data, from->data, NULL, NULL) == TW_OK;
    tw_permutation_release(&permutation);
    return is_done ? TW_OK : tw_array_copy(to, from, name, err);
}

tw_status tw_array_copy_densely(const tw_array *array, const char *name, tw_array **copy,
                                tw_error *err)
{
    tw_array like = tw_array_densely(array);
    TW_TRY(tw_residence_fetch(array->residence, TW_READS, err));
    TW_TRY(tw_array_create(&like, name, copy, err));
    tw_status status = tw_array_transfer(*copy, array, name, err);
    if (status != TW_OK) {
        tw_array_destroy(*copy);
        *copy = NULL;
    }
    return status;
}
