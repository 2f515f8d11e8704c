/* Compares the homes of time levels, and makes them agree. */
#include "codegen/plan/levels.h"

#include <string.h>

#include "codegen/plan/uses.h"

bool tw_home_is_compact(const tw_home *home, int rank)
{
    int64_t elements = tw_axes_volume(home->extents, TW_AXIS(rank) - 1);
    return rank > 0 && elements > 0 && home->buffer.high < INT64_MAX / 64 &&
           tw_buffer_bytes(&home->buffer) / tw_types[home->buffer.type].size <=
               elements + elements / 4;
}

bool tw_homes_lie_alike(const tw_home *a, const tw_home *b, int rank)
{
    return a->buffer.type == b->buffer.type &&
           memcmp(a->extents, b->extents, sizeof *a->extents * (size_t)rank) == 0 &&
           a->buffer.imaginary == b->buffer.imaginary &&
           memcmp(a->strides, b->strides, sizeof *a->strides * (size_t)rank) == 0;
}

bool tw_home_rises(const tw_home *home, int rank)
{
    int rising[TW_MAX_AXES], count = tw_axes_by_stride(home->strides, TW_AXIS(rank) - 1, rising);
    int64_t span = 0;
    for (int k = 0; k < count; k++) {
        int64_t most = home->extents[rising[k]] - 1;
        if (most > 0 && home->strides[rising[k]] <= span)
            return false;
        span += home->strides[rising[k]] * most;
    }
    return true;
}

static void align_to(const tw_tensor *model, const tw_tensor *tensor, tw_home *tensors,
                     tw_steps *steps)
{
    const tw_home *like = &tensors[model->id];
    tw_home *home = &tensors[tensor->id];
    if (model->role != TW_ROLE_ARGUMENT || !steps->storages[home->storage].bytes ||
        !tw_home_rises(like, model->rank) || !tw_home_is_compact(like, model->rank) ||
        tw_homes_lie_alike(like, home, model->rank))
        return;
    memcpy(home->strides, like->strides, sizeof home->strides);
    home->buffer = like->buffer;
    home->buffer.phase = 0;
    steps->storages[home->storage].bytes = (size_t)tw_buffer_bytes(&home->buffer);
}

void tw_levels_align(tw_block block, tw_home *tensors, tw_steps *steps)
{
    for (const tw_statement *at = block.statements; at < block.statements + block.count; at++) {
        for (int s = 0; at->kind == TW_STATEMENT_REPEAT && s < at->body.count; s++) {
            const tw_statement *inner = &at->body.statements[s];
            const tw_tensor *source =
                inner->kind == TW_STATEMENT_ASSIGN ? tw_assignment_copied(inner->stage) : NULL;
            if (!source || source->is_private || inner->stage->target->is_private)
                continue;
            align_to(source, inner->stage->target, tensors, steps);
            align_to(inner->stage->target, source, tensors, steps);
        }
        tw_levels_align(at->body, tensors, steps);
        tw_levels_align(at->otherwise, tensors, steps);
    }
}
