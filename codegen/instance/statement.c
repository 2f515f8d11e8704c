/* The kernels of an assignment, and those that find a statement's faults. */
#include "codegen/plan/statement.h"

#include "codegen/instance/points.h"
#include "codegen/plan/groups.h"

static int target_fault(tw_builder *b, const tw_scope *s, const tw_stage *stage)
{
    const tw_tensor *target = stage->target;
    int fault = TW_NONE;
    const tw_form **subscripts = tw_forms_of(b, s, stage->subscripts, target->rank, &fault);
    for (int i = 0; i < target->rank; i++) {
        tw_check check = {stage->where, NULL, target->name,      "written", i,
                          true,         0,    target->extents[i]};
        fault = tw_fault_join(b, fault, tw_fault_outside(b, check, subscripts[i]));
    }
    return fault;
}

/* The statement's own indices are reduced over too, so no range is cut short unnoticed. */
static int find_fault(tw_builder *b, const tw_stage *stage, const tw_expr *const *values, int count)
{
    tw_body body = {.exprs = {stage->condition}};
    if (!stage->condition)
        body = (tw_body){.exprs = {values[0]}, .writer = stage->target ? stage : NULL};
    b->binder = stage->where;
    tw_domain domain = tw_domain_enter(b, NULL, stage->indices, stage->index_count, &body);
    if (tw_domain_is_empty(&domain))
        return tw_domain_fault(b, &domain, TW_NONE);
    tw_made mask = tw_convert_mask(b, domain.scope, stage->condition);
    int fault = TW_NONE;
    for (int v = 0; v < count; v++)
        fault = tw_fault_join(b, fault, tw_convert(b, domain.scope, values[v]).fault);
    if (stage->target)
        fault = tw_fault_join(b, fault, target_fault(b, domain.scope, stage));
    return tw_domain_fault(b, &domain,
                           tw_fault_join(b, mask.fault, tw_fault_if(b, mask.value, fault)));
}

tw_status tw_faults_add(tw_arena *arena, const tw_homes *homes, const tw_stage *stage,
                        const tw_expr *const *values, int count, tw_steps *steps, tw_error *err)
{
    tw_checks checks = steps->checks;
    tw_home *cell = TW_NEW(arena, tw_home, 1);
    cell->buffer = (tw_buffer){.type = TW_I64, .high = 1};
    cell->storage = checks.storage = checks.count ? checks.storage : steps->storage_count;
    tw_instance *instance = TW_NEW(arena, tw_instance, 1);
    tw_builder *b = tw_builder_create(arena, homes, cell, instance, err);
    b->checks = &checks;
    int fault = find_fault(b, stage, values, count);
    if (b->status != TW_OK || fault == TW_NONE)
        return b->status;
    if (!steps->checks.count) {
        tw_steps_add_storage(arena, steps, "fault", &cell->buffer);
        steps->storages[cell->storage].starts_zero = true;
    }
    steps->checks = checks;
    int earlier = tw_graph_leaf(b->graph, TW_NODE_READ, TW_I64, 0);
    int *parts;
    for (int p = tw_fault_split(b, fault, ~(tw_axes)0, &parts) - 1; p >= 0; p--)
        tw_groups_assign(arena, steps, instance, tw_make(b, TW_OP_MAX, TW_I64, earlier, parts[p]));
    return TW_OK;
}

tw_status tw_assignment_add(tw_arena *arena, const tw_homes *homes, const tw_stage *stage,
                            const tw_home *output, tw_steps *steps, tw_error *err)
{
    tw_instance *instance = TW_NEW(arena, tw_instance, 1);
    tw_writing writing = tw_writing_start(arena, homes, stage, output, NULL, instance, err);
    bool scatters = !instance->is_empty && !tw_writing_fill(&writing);
    TW_TRY(writing.points.b->status);
    if (scatters)
        return tw_writing_scatter(&writing, steps);
    if (instance->may_fail)
        TW_TRY(tw_faults_add(arena, homes, stage, &stage->value, 1, steps, err));
    return instance->is_empty ? TW_OK : tw_writing_add(&writing, steps);
}
