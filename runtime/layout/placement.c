/* Gives `temp` tensors the layout of the arguments, and turns blocks into axes. */
#include "runtime/layout/placement.h"

#include <inttypes.h>
#include <string.h>

#include "codegen/unfold.h"
#include "runtime/layout/arrange.h"
#include "runtime/layout/choice.h"

static int count_sites(const tw_array *array)
{
    return array->rank - __builtin_popcount(array->components);
}

void tw_field_follow(tw_array *field, const tw_array *arrays, int count, bool allows_blocks)
{
    const tw_array *leader = NULL;
    for (const tw_array *array = arrays; array < arrays + count; array++)
        if (tw_array_is_arranged(array) && count_sites(array) == count_sites(field) &&
            (!leader || tw_array_count(array) > tw_array_count(leader)))
            leader = array;
    if (leader)
        tw_array_arrange(field, allows_blocks ? leader->arrangement
                                              : tw_arrangement_unblocked(leader->arrangement));
}

static const tw_program *unfold(tw_arena *arena, const tw_program *program, const tw_array *arrays)
{
    tw_cuts *cuts = TW_NEW(arena, tw_cuts, program->tensor_count + 1);
    bool changes = false;
    for (int t = 0; t < program->tensor_count; t++) {
        cuts[t] = arrays[t].cuts;
        changes |= cuts[t].spread || tw_array_has_blocks(&arrays[t]);
    }
    return changes ? tw_program_unfold(arena, program, cuts) : program;
}

static const tw_program *place_temps(tw_arena *arena, const tw_document *document,
                                     const tw_program *program, tw_array *all, int count,
                                     bool allows_blocks)
{
    for (int t = count; t < program->tensor_count; t++)
        if (program->tensors[t]->role == TW_ROLE_TEMP &&
            tw_field_describe(document, program->tensors[t], &all[t], NULL) == TW_OK)
            tw_field_follow(&all[t], all, count, allows_blocks);
    return unfold(arena, program, all);
}

bool tw_placement_make(tw_arena *arena, const tw_document *document, const tw_program *program,
                       const tw_array *arrays, int count, tw_placement *placement)
{
    tw_array *all = TW_NEW(arena, tw_array, program->tensor_count + 1);
    memcpy(all, arrays, sizeof *all * (size_t)count);
    const tw_program *placed = place_temps(arena, document, program, all, count, true);
    placed = placed ? placed : place_temps(arena, document, program, all, count, false);
    if (!placed)
        return false;
    tw_view *views = TW_NEW(arena, tw_view, program->tensor_count + 1);
    for (int t = 0; t < program->tensor_count; t++) {
        tw_array plain = tw_array_unfold(&all[t], &all[t].cuts);
        views[t] = tw_array_view(&plain);
        if (t >= count && tw_array_is_arranged(&all[t]))
            ((tw_tensor *)placed->tensors[t])->layout = &views[t];
    }
    *placement = (tw_placement){placed, views, all};
    return true;
}

void tw_placement_explain(const tw_placement *placement, tw_text *text)
{
    for (int t = 0; t < placement->program->tensor_count; t++) {
        const tw_tensor *tensor = placement->program->tensors[t];
        const tw_view *view = &placement->views[t];
        if (!tw_array_is_arranged(&placement->arrays[t]))
            continue;
        tw_text_format(text, "layout of %s: %s, strides", tensor->name,
                       tw_arrangement_print(placement->arrays[t].arrangement).text);
        for (int axis = 0; axis < tensor->rank; axis++)
            tw_text_format(text, "%c%" PRId64, axis ? ',' : ' ', view->strides[axis]);
        if (view->imaginary)
            tw_text_format(text, " in reals, imaginary part at %" PRId64, view->imaginary);
        tw_text_add(text, "\n");
    }
}
