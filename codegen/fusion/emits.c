/* Lists grow in order, so a loop over blocks of the first index appends the same rows. */
#include "codegen/fusion/emits.h"

#include <inttypes.h>
#include <math.h>

#include "codegen/fusion/choice.h"
#include "codegen/fusion/tiled.h"
#include "codegen/instance/marks.h"

enum {
    CPU_POINTS = 1 << 22, /* of a block */
    GPU_POINTS = 1 << 26, /* more, since the host waits for each block's counts */
    FEWEST_ROWS = 16,     /* which share what is read along the other indices */
    DEEPEST = TW_MAX_COUNTERS / 2
};

typedef struct {
    tw_copier copier;
    const tw_fusion_options *options;
    tw_fusion *fusion;
} cutter;

/* The `emit` over `extent` values of its first index, from `start` on. */
static tw_statement narrow_emit(cutter *c, tw_statement emit, tw_affine start, int64_t extent)
{
    tw_maker *m = c->copier.maker;
    tw_stage stage = *emit.stage;
    const tw_index **indices = TW_NEW(m->arena, const tw_index *, stage.index_count);
    indices[0] = &tw_maker_range(m, stage.indices[0]->name, extent)->index;
    start.terms[start.count++] = (tw_affine_term){indices[0], 1};
    tw_context context = {0};
    tw_context_bind(m, &context, stage.indices[0], tw_maker_affine(m, &start));
    for (int k = 1; k < stage.index_count; k++)
        indices[k] = tw_copy_index(&c->copier, &context, stage.indices[k]);
    stage.indices = indices;
    stage.condition = tw_copy_expr(&c->copier, context, stage.condition);
    emit.values = tw_copy_list(&c->copier, context, emit.values, emit.list_count);
    emit.stage = tw_maker_statement(m, stage).stage;
    return emit;
}

/* Equal blocks need no second set of kernels for the rest. */
static int64_t choose_rows(const tw_fusion_options *options, double volume, int64_t extent)
{
    if (tw_fusion_draws(options))
        return 1 + (int64_t)(options->seed % 4);
    double points = tw_target_is_gpu(options->target) ? GPU_POINTS : CPU_POINTS;
    double row = volume / (double)extent, most = fmax(points / row, FEWEST_ROWS);
    if (options->memory)
        most = fmin(most, (double)options->memory / 8 / row);
    if (most < 1 || most >= (double)extent)
        return extent;
    for (int64_t rows = (int64_t)most; 2 * rows > (int64_t)most; rows--)
        if (extent % rows == 0)
            return rows;
    return (int64_t)most;
}

static bool cut_emit(cutter *c, const tw_statement *emit, tw_draft *draft)
{
    tw_maker *m = c->copier.maker;
    double volume = tw_marks_volume(emit->stage);
    int64_t first, extent;
    if (volume == 0 || !tw_index_range(emit->stage->indices[0], &first, &extent))
        return false;
    int64_t rows = choose_rows(c->options, volume, extent), blocks = extent / rows;
    if (rows >= extent)
        return false;
    m->where = emit->where;
    const char *name = emit->stage->indices[0]->name;
    const tw_index *counter = &tw_maker_range(m, name, blocks)->index;
    tw_statement block = narrow_emit(c, *emit, (tw_affine){first, 1, {{counter, rows}}}, rows);
    tw_statement loop = {.kind = TW_STATEMENT_REPEAT,
                         .where = emit->where,
                         .counter = counter,
                         .body = {1, tw_arena_copy(m->arena, &block, 1, sizeof block)}};
    TW_PUSH(m->arena, draft->statements, draft->count, loop);
    if (extent % rows) {
        block =
            narrow_emit(c, *emit, (tw_affine){.constant = first + blocks * rows}, extent % rows);
        TW_PUSH(m->arena, draft->statements, draft->count, block);
    }
    const char *note =
        tw_arena_format(m->arena, "cut: the emit to %s tests %s in blocks of %" PRId64,
                        emit->lists[0]->name, name, rows);
    TW_PUSH(m->arena, c->fusion->notes, c->fusion->note_count, note);
    return true;
}

static tw_block cut_block(cutter *c, tw_block block, int depth)
{
    tw_draft draft = {0};
    for (int s = 0; s < block.count; s++) {
        tw_statement statement = block.statements[s];
        if (statement.list_count && depth < DEEPEST && cut_emit(c, &statement, &draft))
            continue;
        statement.body = cut_block(c, statement.body, depth + 1);
        statement.otherwise = cut_block(c, statement.otherwise, depth + 1);
        TW_PUSH(c->copier.maker->arena, draft.statements, draft.count, statement);
    }
    return (tw_block){draft.count, draft.statements};
}

void tw_emits_cut(tw_arena *arena, const tw_fusion_options *options, tw_fusion *fusion)
{
    tw_maker maker = {arena, .program = *fusion->program};
    cutter *c = TW_NEW(arena, cutter, 1);
    *c = (cutter){.copier.maker = &maker, .options = options, .fusion = fusion};
    int note_count = fusion->note_count;
    maker.program.body = cut_block(c, maker.program.body, 0);
    if (fusion->note_count > note_count)
        fusion->program = tw_arena_copy(arena, &maker.program, 1, sizeof maker.program);
}
