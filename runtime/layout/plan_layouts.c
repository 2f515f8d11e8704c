/* What a plan does about arguments that are arranged. */
#include "runtime/layout/arrange.h"
#include "runtime/layout/conversion.h"

/* The arguments as the program sees them. Their data only hints at alignment. */
static tw_array *list_inner(tw_plan *plan)
{
    tw_array *arrays = TW_NEW(&plan->arena, tw_array, plan->slot_count + 1);
    for (int k = 0; k < plan->slot_count; k++) {
        const tw_slot *slot = &plan->slots[k];
        bool moves = slot->is_staged || (plan->device && slot->residence);
        arrays[k] = slot->inner;
        arrays[k].data = slot->converts || moves ? NULL : slot->data;
    }
    return arrays;
}

/* Outputs that were left out follow the arguments that were not. */
static bool place(tw_plan *plan, bool allows_blocks)
{
    const tw_document *document = plan->chooser.document;
    tw_array *arrays = list_inner(plan);
    for (int k = 0; k < plan->slot_count; k++) {
        tw_slot *slot = &plan->slots[k];
        if (slot->argument.is_given || !slot->is_output || slot->argument.is_list)
            continue;
        tw_field_describe(document, plan->program->tensors[k], &arrays[k], NULL);
        tw_field_follow(&arrays[k], arrays, plan->slot_count, allows_blocks);
        slot->outer = slot->inner = arrays[k];
        tw_slot_publish(slot);
    }
    return tw_placement_make(&plan->arena, document, plan->program, arrays, plan->slot_count,
                             &plan->placement);
}

static void copy_at_each_run(tw_plan *plan, tw_slot *slot, tw_arrangement arrangement)
{
    slot->inner = tw_array_densely(&slot->inner);
    tw_array_arrange(&slot->inner, arrangement);
    plan->converts = slot->converts = true;
}

void tw_plan_place(tw_plan *plan)
{
    tw_slot *end = plan->slots + plan->slot_count;
    /* The evaluator knows only strides. */
    for (tw_slot *slot = plan->slots; plan->is_reference && slot < end; slot++)
        if (tw_array_is_opaque(&slot->inner))
            copy_at_each_run(plan, slot, (tw_arrangement){0});
    if (plan->is_reference || place(plan, true))
        return;
    for (tw_slot *slot = plan->slots; slot < end; slot++)
        if (slot->in_memory && tw_array_has_blocks(&slot->inner))
            copy_at_each_run(plan, slot, tw_arrangement_unblocked(slot->inner.arrangement));
        else if (!slot->in_memory)
            slot->inner = tw_array_densely(&slot->inner);
    place(plan, false);
}

static void explain_choice(const tw_plan *plan, int k, tw_text *text)
{
    tw_array field;
    const tw_tensor *tensor = plan->program->tensors[k];
    if (tensor->role != TW_ROLE_ARGUMENT ||
        tw_field_describe(plan->chooser.document, tensor, &field, NULL) != TW_OK)
        return;
    tw_array dense = field;
    bool is_timed = tw_chooser_arrange(&plan->chooser, &field);
    const tw_slot *slot = &plan->slots[k];
    if (tw_array_has_blocks(&slot->outer) && !tw_array_has_blocks(&slot->inner))
        tw_text_format(text, "%s is copied at each run: this kernel cannot use its blocks\n",
                       tensor->name);
    if (!plan->chooser.is_fixed && (is_timed || !tw_arrays_match(&field, &dense)))
        tw_text_format(text, "the library allocates %s as %s (%s)\n", tensor->name,
                       tw_arrangement_print(field.arrangement).text,
                       is_timed ? "timed" : "by the model");
}

void tw_plan_explain_layouts(const tw_plan *plan, tw_text *text)
{
    for (int k = 0; k < plan->slot_count; k++)
        explain_choice(plan, k, text);
    tw_placement_explain(&plan->placement, text);
    if (plan->conversion)
        tw_conversion_explain(plan->conversion, text);
}
