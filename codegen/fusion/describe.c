/* Says what was chosen for a cluster, and why. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "codegen/fusion/choice.h"

typedef struct {
    char text[512];
    size_t length;
} line;

__attribute__((format(printf, 2, 3))) static void add(line *l, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(l->text + l->length, sizeof l->text - l->length, format, args);
    va_end(args);
    l->length += strlen(l->text + l->length);
}

static void keep(const tw_tiled *tiled, const line *l, tw_fusion *fusion)
{
    tw_arena *arena = tiled->copier.maker->arena;
    const char *note = tw_arena_string(arena, l->text, l->length);
    TW_PUSH(arena, fusion->notes, fusion->note_count, note);
}

static void describe_loops(const tw_tiled *tiled, line *l)
{
    const tw_cluster *cluster = tiled->cluster;
    for (int k = 0; k < cluster->count; k++) {
        const tw_statement *statement = cluster->consumers[k].statement;
        const tw_tensor *target =
            statement->list_count ? statement->lists[0] : statement->stage->target;
        add(l, "%s%.40s", k ? ", " : "tiled ", target->name);
    }
    const char *separator = " over ";
    for (int axis = 0; axis < cluster->axis_count; axis++) {
        int64_t block = tiled->choice->blocks[axis];
        if (!block)
            continue;
        add(l, block > 1 ? "%s%.40s in blocks of " : "%seach %.40s", separator,
            cluster->names[axis]);
        if (block > 1)
            add(l, "%" PRId64, block);
        separator = ", ";
    }
    add(l, "%s", tiled->choice->on_chip ? ", on chip" : "");
    add(l, "%s", tiled->choice->is_parallel ? ", with the passes dealt to threads" : "");
}

static void describe_reason(const tw_verdict *verdict, const tw_fusion_options *options, line *l)
{
    const tw_fusion_price *untiled = &verdict->untiled;
    if (verdict->choice.seed)
        add(l, ": drawn at random");
    else if (verdict->choice.is_batch)
        add(l, ": the intermediates of its product are then small");
    else if (options->splits)
        add(l, ": it is too large for one kernel");
    else if (untiled->seconds == 0)
        add(l, ": its temporaries cannot be stored whole");
    else if (untiled->bytes > tw_fusion_budget(options))
        add(l, ": storing its temporaries whole would not fit the memory cap");
    else if (untiled->bytes > verdict->price.bytes)
        add(l, ": it needs %.3g times less memory",
            untiled->bytes / (verdict->price.bytes + verdict->price.chip_bytes + 1));
    else
        add(l, ": only the blocks that its ranges meet are computed");
    if (untiled->seconds > 0)
        add(l, "; estimated speed-up %.2g", untiled->seconds / verdict->price.seconds);
}

static void describe_place(const tw_verdict *verdict, const tw_fusion_options *options, line *l)
{
    double gain = verdict->other_seconds > 0 ? verdict->other_seconds / verdict->price.seconds : 0;
    if (verdict->choice.on_chip) {
        add(l, "  one kernel keeps each pass in a block's shared memory");
        if (gain > 0)
            add(l, "; estimated speed-up %.2g over device memory", gain);
        return;
    }
    add(l, "  slices pass through device memory, since ");
    if (options->off_chip)
        add(l, "a loop could not be one kernel: %.200s", options->off_chip);
    else if (gain > 0)
        add(l, "the best tiling on chip would take %.2g times as long", gain);
    else
        add(l, "no tiling that fits on chip was found");
}

static void describe_slice(const tw_slice *slice, line *l)
{
    const tw_facts *facts = slice->facts;
    const tw_tensor *tensor = slice->tensor;
    add(l, "  %.40s: ", facts->stage->name);
    if (!tensor) {
        add(l, "inlined, since %s", facts->reads > 1 ? "its formula is cheap" : "it is read once");
        return;
    }
    add(l, "%s", slice->level ? "tiled, in slices of " : "stored first, as ");
    for (int k = 0; k < tensor->rank; k++)
        add(l, "%s%" PRId64, k ? " x " : "", tensor->extents[k]);
    add(l, "%s %s, since ", tensor->rank ? "" : "one", tw_types[tensor->type].name);
    if (slice->level == 0)
        add(l, "it would otherwise be repeated");
    else if (facts->sums)
        add(l, "it has %s",
            facts->sums > 1 ? "long reductions, which add up in place" : "a long reduction");
    else
        add(l, "its formula is read at %d places", facts->reads);
}

void tw_tiled_describe(const tw_tiled *tiled, const tw_verdict *verdict,
                       const tw_fusion_options *options, tw_fusion *fusion)
{
    line l = {0};
    describe_loops(tiled, &l);
    describe_reason(verdict, options, &l);
    keep(tiled, &l, fusion);
    if (tw_target_is_gpu(options->target) && !verdict->choice.seed && !options->splits) {
        l = (line){0};
        describe_place(verdict, options, &l);
        keep(tiled, &l, fusion);
    }
    for (int s = 0; s < tiled->slice_count; s++) {
        int first = 0;
        while (tiled->slices[first]->facts != tiled->slices[s]->facts)
            first++;
        if (first < s)
            continue;
        l = (line){0};
        describe_slice(tiled->slices[s], &l);
        keep(tiled, &l, fusion);
    }
}
