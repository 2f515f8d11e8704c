/* What `explain` says of a stencil's tiles. */
#include <inttypes.h>
#include <math.h>

#include "codegen/fusion/stencil.h"

const char *tw_layer_name(const tw_layer *layer)
{
    if (!layer->stage)
        return layer->read->tensor->name;
    return layer->stage->target ? layer->stage->target->name : layer->stage->name;
}

static const char *list_lengths(tw_arena *arena, const int64_t *lengths, int count)
{
    const char *text = "";
    for (int k = 0; k < count; k++)
        text = tw_arena_format(arena, "%s%s%" PRId64, text, k ? " x " : "", lengths[k]);
    return text;
}

void tw_stencil_describe(tw_arena *arena, const tw_stencil *s, tw_fusion *fusion)
{
    const char *reason =
        s->saving == 0 ? "drawn at random"
        : isinf(s->saving)
            ? "inlined, its temporaries would be too large for a kernel"
            : tw_arena_format(arena, "inlined, its temporaries would be %.2g times the work",
                              s->saving);
    const char *note =
        tw_arena_format(arena, "tiled %.40s in tiles of %s with halos: %s", s->stage->target->name,
                        list_lengths(arena, s->blocks, s->stage->index_count), reason);
    TW_PUSH(arena, fusion->notes, fusion->note_count, note);
    for (const tw_layer *layer = s->layers; layer->read; layer++) {
        if (!layer->is_stored)
            continue;
        bool is_whole = layer->leader == layer - s->layers;
        int64_t lengths[TW_MAX_STENCIL_RANK];
        for (int k = 0; k < layer->rank; k++)
            lengths[k] = is_whole || k != layer->sliced ? tw_stencil_length(s, &layer->axes[k]) : 1;
        note = tw_arena_format(arena, "  %.40s: %s, in %s of %s %s", tw_layer_name(layer),
                               layer->stage ? "computed once" : "copied with its ghost cells",
                               is_whole ? "tiles" : "slices",
                               list_lengths(arena, lengths, layer->rank),
                               tw_types[layer->read->type].name);
        TW_PUSH(arena, fusion->notes, fusion->note_count, note);
    }
}
