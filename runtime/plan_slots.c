/* Describes each argument of a plan: its memory or value, and whether it converts or moves. */
#include <string.h>

#include "runtime/layout/arrange.h"
#include "runtime/overlap.h"
#include "runtime/plan.h"

enum { SPARSE = 4 }; /* a host array that spans this many times its size is packed for a GPU */

static const tw_stage *first_assignment(tw_block block, const tw_tensor *tensor, bool *nested)
{
    for (int k = 0; k < block.count; k++) {
        const tw_statement *statement = &block.statements[k];
        if (statement->kind == TW_STATEMENT_ASSIGN && statement->stage->target == tensor)
            return statement->stage;
        const tw_stage *stage = first_assignment(statement->body, tensor, nested);
        if (!stage)
            stage = first_assignment(statement->otherwise, tensor, nested);
        if (stage) {
            *nested = true;
            return stage;
        }
    }
    return NULL;
}

static bool is_constant(const tw_expr *expr, int64_t value)
{
    return expr->op == TW_OP_CONSTANT && expr->constant.integer == value;
}

/* Whether the kernel sets every element before it reads any. */
static bool is_overwritten(const tw_program *program, const tw_tensor *tensor)
{
    bool nested = false;
    const tw_stage *stage = first_assignment(program->body, tensor, &nested);
    if (!stage || nested || tensor->is_required || tensor->has_default ||
        stage->assignment != TW_ASSIGN || stage->condition || stage->index_count != tensor->rank)
        return false;
    for (int axis = 0; axis < tensor->rank; axis++) {
        const tw_expr *subscript = stage->subscripts[axis];
        if (subscript->op != TW_OP_INDEX || !is_constant(subscript->index->low, 0) ||
            !is_constant(subscript->index->high, tensor->extents[axis]))
            return false;
    }
    return true;
}

/* A converted copy closes the gaps, but keeps the order of the axes and any broadcasting. */
static void compact(tw_array *array)
{
    int order[TW_MAX_RANK];
    tw_array_order_axes(array, order);
    int64_t dense = 1;
    for (int k = 0; k < array->rank; k++) {
        if (array->strides[order[k]] != 0) {
            array->strides[order[k]] = dense;
            dense *= array->extents[order[k]];
        }
    }
}

static tw_status take_memory(tw_slot *slot, const tw_tensor *tensor, const tw_array *memory,
                             tw_error *err)
{
    if (tensor->is_output && memory->type != tensor->type)
        return tw_error_set(err, TW_ERR_ARGUMENT, "%s is an output, so it must be %s, not %s",
                            tensor->name, tw_types[tensor->type].name, tw_types[memory->type].name);
    TW_TRY(tw_array_check_conversion(tensor->name, memory->type, tensor->type, err));
    if (tensor->is_output && tw_array_overlaps_itself(memory))
        return tw_error_set(
            err, TW_ERR_ARGUMENT,
            "the output %s overlaps itself: its strides give two elements one place", tensor->name);
    slot->outer = slot->inner = *memory;
    slot->inner.type = tensor->type;
    slot->converts = memory->type != tensor->type;
    if (slot->converts && tw_array_is_arranged(memory))
        slot->inner = tw_array_densely(&slot->inner);
    else if (slot->converts)
        compact(&slot->inner);
    slot->in_memory = true;
    slot->data = tw_array_count(memory) > 0 ? memory->data : &slot->value;
    slot->residence = tw_array_count(memory) > 0 ? memory->residence : NULL;
    return TW_OK;
}

tw_status tw_slot_take_value(tw_slot *slot, tw_type type, const void *value, tw_error *err)
{
    TW_TRY(tw_array_copy_element(slot->outer.type, &slot->value, type, value, slot->argument.name,
                                 err));
    slot->has_value = true;
    slot->data = slot->is_output ? NULL : &slot->value;
    return TW_OK;
}

void tw_slot_publish(tw_slot *slot)
{
    tw_argument *argument = &slot->argument;
    slot->span = tw_array_span(&slot->outer);
    slot->align_mask = (uintptr_t)tw_types[tw_types[slot->outer.type].part].size - 1;
    argument->type = slot->outer.type;
    argument->rank = slot->outer.rank;
    argument->is_opaque = tw_array_is_opaque(&slot->outer);
    memcpy(argument->extents, slot->outer.extents, sizeof argument->extents);
    memcpy(argument->strides, slot->outer.strides, sizeof argument->strides);
}

static tw_status fill_slot(tw_slot *slot, const tw_program *program, const tw_tensor *tensor,
                           const tw_given *given, tw_error *err)
{
    tw_argument *argument = &slot->argument;
    argument->name = tensor->name;
    argument->is_given = given->form != TW_GIVEN_NOTHING;
    argument->is_required = tensor->is_required;
    argument->is_list = tensor->role == TW_ROLE_LIST;
    argument->is_output = slot->is_output = tensor->is_output || argument->is_list;
    argument->is_overwritten = is_overwritten(program, tensor);

    TW_TRY(tw_array_describe_tensor(&slot->outer, tensor, err));
    slot->inner = slot->outer;
    if (given->form == TW_GIVEN_MEMORY) {
        TW_TRY(take_memory(slot, tensor, &given->array, err));
    } else if (given->form == TW_GIVEN_VALUE) {
        TW_TRY(tw_slot_take_value(slot, given->array.type, &given->value, err));
    } else if (tensor->has_default) {
        tw_cell value;
        tw_value_store(tensor->default_value, &value);
        TW_TRY(tw_slot_take_value(slot, tensor->default_value.type, &value, err));
    }
    tw_slot_publish(slot);
    return TW_OK;
}

/* A library array need not move before it is overwritten, unless it is also an input. */
static tw_use find_use(const tw_plan *plan, const tw_slot *slot)
{
    bool is_read = !slot->argument.is_overwritten || plan->is_reference;
    for (int k = 0; slot->residence && k < plan->slot_count; k++)
        is_read |= &plan->slots[k] != slot && plan->slots[k].residence == slot->residence;
    return !slot->is_output ? TW_READS : is_read ? TW_UPDATES : TW_WRITES;
}

static void pack_if_sparse(tw_slot *slot)
{
    tw_array packed = slot->inner;
    compact(&packed);
    slot->is_packed =
        !slot->converts && slot->span.high - slot->span.low > SPARSE * tw_array_span(&packed).high;
    if (slot->is_packed)
        slot->inner = packed;
}

static tw_status place_slots(tw_plan *plan, const tw_options *options, tw_error *err)
{
    TW_TRY(tw_plan_choose_device(plan, options, err));
    plan->may_meet_device = !plan->is_hypothetical && tw_device_is_possible();
    for (int k = 0; k < plan->slot_count; k++) {
        tw_slot *slot = &plan->slots[k];
        slot->use = find_use(plan, slot);
        plan->has_arrays |= slot->residence != NULL;
        if (!plan->may_meet_device || !slot->data || slot->data == &slot->value || slot->residence)
            continue;
        bool is_on_device;
        TW_TRY(tw_plan_locate(plan, slot, slot->data, &is_on_device, err));
        slot->is_staged = plan->device && !is_on_device;
        if (slot->is_staged)
            pack_if_sparse(slot);
    }
    return TW_OK;
}

tw_status tw_plan_make_slots(tw_plan *plan, const tw_args *args, const tw_options *options,
                             tw_error *err)
{
    const tw_program *program = plan->program;
    plan->direct = TW_NEW(&plan->arena, void *, program->tensor_count);
    plan->slots = TW_NEW(&plan->arena, tw_slot, args->signature->parameter_count);
    plan->slot_count = args->signature->parameter_count;
    for (int k = 0; k < plan->slot_count; k++) {
        TW_TRY(fill_slot(&plan->slots[k], program, program->tensors[k], &args->given[k], err));
        plan->converts |= plan->slots[k].converts;
        plan->has_lists |= plan->slots[k].argument.is_list;
    }
    TW_TRY(place_slots(plan, options, err));
    TW_TRY(tw_chooser_start(&plan->chooser, args->spec, options, plan->device, err));
    tw_plan_place(plan);
    return TW_OK;
}
