/* Goes through the statements, and replaces each cluster that is worth it with its tiled form. */
#include "codegen/fusion/fusion.h"

#include <math.h>

#include "codegen/fusion/batches.h"
#include "codegen/fusion/choice.h"
#include "codegen/fusion/cluster.h"
#include "codegen/fusion/counts.h"
#include "codegen/fusion/distances.h"
#include "codegen/fusion/emits.h"
#include "codegen/fusion/extremes.h"
#include "codegen/fusion/finish.h"
#include "codegen/fusion/joint.h"
#include "codegen/fusion/merge.h"
#include "codegen/fusion/stencil.h"
#include "codegen/fusion/temps.h"
#include "codegen/graph.h"

/* In terms. A processor's kernels skip what lies outside a triangle by themselves. */
static const double large_gpu_triangle = 1e9;

typedef struct {
    tw_maker maker;
    tw_finder finder;
    const tw_fusion_options *options;
    tw_fusion result;
    tw_cluster cluster; /* the latest */
    tw_tiled tiled;
} pass;

/* An assignment that keeps a temporary whole. `*read` becomes the temporary's new formula. */
static const tw_statement *keep_whole(tw_maker *m, const tw_stage *old, const tw_expr **read)
{
    int64_t extents[TW_MAX_RANK];
    const tw_expr **subscripts = TW_NEW(m->arena, const tw_expr *, old->index_count);
    m->where = old->where;
    for (int k = 0; k < old->index_count; k++) {
        tw_span span = {0};
        tw_span_of_index(old->indices[k], &span);
        extents[k] = span.extent;
        subscripts[k] = tw_maker_affine(m, &(tw_affine){-span.first, 1, {{old->indices[k], 1}}});
    }
    tw_stage stage = *old;
    stage.bounded = false;
    stage.target = tw_maker_tensor(m, old->name, old->value->type, old->index_count, extents);
    stage.subscripts = subscripts;
    *read = tw_maker_read(m, stage.target, subscripts);
    tw_statement statement = tw_maker_statement(m, stage);
    return tw_arena_copy(m->arena, &statement, 1, sizeof statement);
}

static bool cut_into_batches(pass *p, tw_cluster cluster, tw_tiled *tiled)
{
    tw_maker *m = &p->maker;
    int tensor_count = m->tensor_count;
    tw_verdict verdict = {0};
    /* Batches need not shrink every intermediate, so the later attempts to fit do without them. */
    if (cluster.count > 1 || !cluster.consumers[0].statement->stage->target ||
        cluster.has_large_shared || p->options->splits ||
        (cluster.has_large && p->options->pressure > TW_MAX_PRESSURE / 2) ||
        !tw_batches_choose(m->arena, &cluster, p->options, &verdict.choice))
        return false;
    tw_cluster_find_delays(&cluster);
    if (cluster.consumers[0].is_delayed || !tw_tiled_build(m, &cluster, &verdict.choice, tiled)) {
        m->tensor_count = tensor_count;
        return false;
    }
    tw_tiled_describe(tiled, &verdict, p->options, &p->result);
    return true;
}

static bool tile(pass *p, tw_cluster *cluster, tw_tiled *tiled)
{
    tw_maker *m = &p->maker;
    int tensor_count = m->tensor_count;
    tw_facts *kept[TW_MAX_CONSUMERS] = {0};
    const tw_expr *reads[TW_MAX_CONSUMERS];
    tw_cluster_find_delays(cluster);
    for (int k = 0; k < cluster->count; k++) {
        const tw_statement **statement = &cluster->consumers[k].statement;
        if ((*statement)->kind == TW_STATEMENT_DEFINE) {
            kept[k] = &cluster->survey->stages[(*statement)->stage->id];
            *statement = keep_whole(m, (*statement)->stage, &reads[k]);
        }
    }
    tw_verdict verdict;
    if (!tw_cluster_choose(m, cluster, p->options, &verdict) ||
        !tw_tiled_build(m, cluster, &verdict.choice, tiled)) {
        m->tensor_count = tensor_count;
        return false;
    }
    for (int k = 0; k < cluster->count; k++)
        if (kept[k])
            kept[k]->kept = reads[k];
    tw_tiled_describe(tiled, &verdict, p->options, &p->result);
    return true;
}

static TW_OWN_FRAME bool tile_stencil(pass *p, const tw_statement *statement, tw_draft *draft)
{
    tw_stencil stencil;
    if (statement->kind != TW_STATEMENT_ASSIGN ||
        !tw_stencil_find(p->maker.arena, p->finder.survey, statement->stage, &stencil) ||
        !tw_stencil_choose(&stencil, p->options))
        return false;
    tw_stencil_build(&p->maker, &stencil, p->options, draft, &p->result);
    return true;
}

static tw_block fuse_block(pass *p, tw_block block, int depth)
{
    tw_arena *arena = p->maker.arena;
    tw_draft draft = {0};
    tw_cluster *cluster = &p->cluster;
    tw_tiled *tiled = &p->tiled;
    for (int s = 0; s < block.count;) {
        int end = tw_cluster_find(&p->finder, block, s, depth, cluster);
        if (end > s && (cut_into_batches(p, *cluster, tiled) ||
                        (cluster->has_large && tile(p, cluster, tiled)))) {
            const tw_draft *parts[] = {&cluster->before, &tiled->levels[0], &cluster->after};
            for (int part = 0; part < 3; part++)
                for (int k = 0; k < parts[part]->count; k++)
                    TW_PUSH(arena, draft.statements, draft.count, parts[part]->statements[k]);
            s = end;
            continue;
        }
        tw_statement statement = block.statements[s++];
        if (tile_stencil(p, &statement, &draft))
            continue;
        if (!statement.stage) {
            statement.body = fuse_block(p, statement.body, depth + (statement.counter != NULL));
            statement.otherwise = fuse_block(p, statement.otherwise, depth);
        }
        TW_PUSH(arena, draft.statements, draft.count, statement);
    }
    return (tw_block){draft.count, draft.statements};
}

static tw_finder make_finder(tw_arena *arena, tw_survey *survey, const tw_fusion_options *options)
{
    tw_finder finder = {arena, survey, .is_pressed = true};
    if (options->splits && !options->pressure)
        finder.least_axes = TW_MAX_AXES / 2.0;
    if (tw_fusion_draws(options) || options->splits)
        return finder;
    finder.is_pressed = options->pressure > 0;
    finder.large_work = tw_target_is_gpu(options->target) ? large_gpu_triangle : INFINITY;
    finder.large_bytes = tw_fusion_large_bytes(options->target);
    if (finder.is_pressed)
        finder.large_bytes = fmin(finder.large_bytes, fmax(tw_fusion_budget(options) / 4, 256));
    return finder;
}

tw_fusion tw_program_fuse(tw_arena *arena, const tw_program *program,
                          const tw_fusion_options *options)
{
    int long_terms = tw_fusion_draws(options) || options->splits ? 1 : TW_UNROLLED_TERMS;
    tw_survey survey = tw_survey_make(arena, program, long_terms);
    tw_fusion merged = {.program = program};
    tw_finder finder = make_finder(arena, &survey, options);
    tw_extremes_join(arena, &survey, &merged);
    if (!options->splits)
        tw_temps_dissolve(arena, &survey, finder.is_pressed ? finder.large_bytes : TW_HUGE_BYTES,
                          &merged);
    tw_counts_gather(arena, &survey, options, &merged);
    if (merged.program != survey.program)
        survey = tw_survey_make(arena, merged.program, long_terms);
    tw_distances_inline(arena, &survey, options, &merged);
    if (!options->splits && !options->pressure)
        tw_reductions_join(arena, &survey, &merged);
    tw_contractions_merge(arena, &survey, options, &merged);
    if (merged.program != survey.program)
        survey = tw_survey_make(arena, merged.program, long_terms);
    pass p = {{arena, .program = *merged.program}, finder, options, .result = merged};
    tw_block body = fuse_block(&p, merged.program->body, 0);
    if (p.result.note_count > merged.note_count)
        p.result.program = tw_fusion_finish(&p.maker, &survey, body);
    tw_emits_cut(arena, options, &p.result);
    return p.result;
}
