/* Allocates tensors in the layout that was timed fastest, or else in the model's. */
#include "runtime/layout/choice.h"

#include <string.h>

#include "runtime/layout/arrange.h"
#include "runtime/plan.h"
#include "runtime/threads.h"

tw_status tw_chooser_read(tw_chooser *chooser, const tw_options *options, tw_error *err)
{
    bool is_named = options->layout && strcmp(options->layout, "auto") != 0;
    chooser->is_fixed = is_named || options->reference;
    chooser->fixed = (tw_arrangement){0};
    return is_named ? tw_arrangement_parse(options->layout, &chooser->fixed, err) : TW_OK;
}

tw_status tw_chooser_start(tw_chooser *chooser, const tw_spec *spec, const tw_options *options,
                           tw_device *device, tw_error *err)
{
    *chooser = (tw_chooser){.document = spec->document,
                            .threads = options->threads ? options->threads : tw_threads_default(),
                            .untuned = options->untuned};
    TW_TRY(tw_chooser_read(chooser, options, err));
    if (!device)
        return tw_target_find(options->target && !options->reference ? options->target : "native",
                              &chooser->target, err);
    chooser->target = *tw_device_target(device);
    return TW_OK;
}

tw_status tw_chooser_open(tw_chooser *chooser, const tw_spec *spec, const tw_options *options,
                          tw_error *err)
{
    static const tw_options defaults = {0};
    options = options ? options : &defaults;
    tw_plan empty = {0};
    TW_TRY(tw_options_check(options, err));
    TW_TRY(tw_plan_choose_device(&empty, options, err));
    return tw_chooser_start(chooser, spec, options, empty.device, err);
}

tw_status tw_field_describe(const tw_document *document, const tw_tensor *tensor, tw_array *field,
                            tw_error *err)
{
    TW_TRY(tw_array_describe_tensor(field, tensor, err));
    field->components = tw_document_components(document, tensor->name);
    return TW_OK;
}

tw_lattice tw_chooser_lattice(const tw_chooser *chooser, const tw_array *field)
{
    int sites[TW_MAX_RANK];
    tw_lattice lattice = {tw_document_survey(chooser->document), &chooser->target, chooser->threads,
                          tw_array_sites(field, sites),
                          .part_bytes = tw_types[tw_types[field->type].part].size};
    for (int k = 0; k < lattice.rank; k++)
        lattice.extents[k] = field->extents[sites[k]];
    return lattice;
}

bool tw_chooser_arrange(const tw_chooser *chooser, tw_array *field)
{
    tw_arrangement arrangement = chooser->fixed;
    bool is_timed = false;
    if (!chooser->is_fixed && field->rank > 0) {
        tw_lattice lattice = tw_chooser_lattice(chooser, field);
        is_timed = !chooser->untuned && tw_arrangement_recall(&lattice, &arrangement);
        arrangement = is_timed ? arrangement : tw_arrangement_predict(&lattice);
    }
    tw_array_arrange(field, arrangement);
    return is_timed;
}

tw_status tw_chooser_describe(const tw_chooser *chooser, const tw_args *args, const char *name,
                              tw_array *like, tw_error *err)
{
    const tw_parameter *parameter = tw_args_parameter(args, name);
    if (!parameter || parameter->is_list)
        return tw_args_refuse_name(args, name, "a tensor or scalar", err);
    tw_arena arena = {0};
    const tw_program *program = NULL;
    tw_status status = tw_args_bind(args, false, &arena, &program, err);
    if (status == TW_OK)
        status =
            tw_field_describe(chooser->document,
                              program->tensors[parameter - args->signature->parameters], like, err);
    tw_arena_release(&arena);
    if (status == TW_OK)
        tw_chooser_arrange(chooser, like);
    return status;
}

static tw_status allocate(const tw_chooser *chooser, tw_args *args, const char *name,
                          tw_array **array, tw_error *err)
{
    tw_array like;
    TW_TRY(tw_chooser_describe(chooser, args, name, &like, err));
    TW_TRY(tw_array_create(&like, name, array, err));
    return tw_args_set_array(args, name, *array, err);
}

tw_status tw_args_allocate(tw_args *args, const char *name, tw_array **array, tw_error *err)
{
    *array = NULL;
    return allocate(&(tw_chooser){args->spec->document, .is_fixed = true}, args, name, array, err);
}

tw_status tw_args_allocate_for(tw_args *args, const char *name, const tw_options *options,
                               tw_array **array, tw_error *err)
{
    *array = NULL;
    tw_chooser chooser;
    TW_TRY(tw_chooser_open(&chooser, args->spec, options, err));
    return allocate(&chooser, args, name, array, err);
}
