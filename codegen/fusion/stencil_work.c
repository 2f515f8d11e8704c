/* Estimates the kernels of a stencil's stored layers, in operations on one element.
 *
 * Each kernel pays to fetch what it reads; but in a plain stencil, a layer pays for that once. */
#include <math.h>

#include "base/numbers.h"
#include "codegen/fusion/stencil.h"

enum {
    FAR_WORK = 6,        /* to write an element of a tile, or for a kernel to fetch it */
    NEAR_WORK = 3,       /* likewise, of a slice */
    MEMORY_WORK = 18,    /* more, if it comes from main memory */
    LOAD_WORK = 1,       /* for each read of it */
    MAX_PLACES = 512,    /* at which one kernel evaluates layers */
    MOST_COMPONENTS = 32 /* that have a formula each */
};

/* The distinct elements that one kernel needs for a point, told apart by their subscripts at a
 * point that has nothing special about it. */
typedef struct {
    const tw_stencil *stencil;
    int count;
    struct place {
        int layer;
        uint64_t component, site;
    } places[MAX_PLACES];
    double work, moves;         /* in all, and in fetching */
    bool shifts, shifts_ghosts; /* it reads some layer at two sites; one with boundary rules */
} expansion;

static uint64_t scramble(uint64_t value)
{
    return tw_random_next(&value);
}

static TW_OWN_FRAME uint64_t subscript_at(const tw_layer *reader, const tw_expr *subscript,
                                          const uint64_t *point)
{
    tw_affine form;
    tw_affine_match(subscript, &form);
    uint64_t value = (uint64_t)form.constant;
    for (int t = 0; t < form.count; t++) {
        uint64_t at = scramble((uint64_t)form.terms[t].index->id);
        for (int k = 0; k < reader->rank; k++)
            at = reader->stage->indices[k] == form.terms[t].index ? point[k] : at;
        value += (uint64_t)form.terms[t].coefficient * at;
    }
    return value;
}

static bool counts_components(const tw_stencil *s, const tw_reach *axis)
{
    int64_t length = axis->most + 1 - axis->least;
    if (!axis->follows || axis->follows & s->whole)
        return length <= MOST_COMPONENTS;
    return length < TW_SHORT_AXIS;
}

static double move_work(const tw_stencil *s, int n)
{
    return s->layers[n].is_stored && s->layers[n].leader != n ? NEAR_WORK : FAR_WORK;
}

/* Notes a read, and returns whether it needs the layer's formula. */
static bool visit_place(expansion *e, struct place at, double times, bool is_summed)
{
    const tw_layer *layer = &e->stencil->layers[at.layer];
    bool is_fetched = false, shifts = is_summed;
    for (const struct place *known = e->places; known < e->places + e->count; known++) {
        if (known->layer != at.layer)
            continue;
        if (known->component == at.component && known->site == at.site)
            return false;
        is_fetched |= known->component == at.component;
        shifts |= known->site != at.site;
    }
    if (e->count == MAX_PLACES) {
        e->work = INFINITY;
        return false;
    }
    e->places[e->count++] = at;
    e->shifts |= shifts;
    e->shifts_ghosts |= shifts && !layer->is_stored && tw_layer_has_ghosts(layer);
    if (layer->stage && !layer->is_stored)
        return true;
    double moves = times * LOAD_WORK +
                   (is_fetched || e->stencil->is_plain ? 0 : move_work(e->stencil, at.layer));
    e->work += moves;
    e->moves += moves;
    return false;
}

static void expand(expansion *e, const tw_layer *layer, const uint64_t *point, double times)
{
    e->work += times * layer->work;
    for (const tw_link *link = layer->links; link < layer->links + layer->link_count; link++) {
        const tw_layer *read = &e->stencil->layers[link->layer];
        uint64_t there[TW_MAX_STENCIL_RANK] = {0};
        struct place at = {.layer = link->layer};
        for (int k = 0; k < read->rank; k++) {
            uint64_t *name =
                counts_components(e->stencil, &read->axes[k]) ? &at.component : &at.site;
            there[k] = subscript_at(layer, link->read->args[k], point);
            *name = scramble(*name) + there[k];
        }
        if (isfinite(e->work) && visit_place(e, at, times * link->times, times * link->times > 1))
            expand(e, read, there, times * link->times);
    }
}

/* Expands each component along `axes`, and leaves the mean of their work. */
static void expand_site(expansion *e, const tw_layer *layer, unsigned axes)
{
    e->count = 0;
    e->work = e->moves = 0;
    e->shifts = e->shifts_ghosts = false;
    int64_t count = 1;
    for (int64_t number = 0; number < count; number++) {
        uint64_t point[TW_MAX_STENCIL_RANK] = {0};
        count = 1;
        for (int k = 0; k < layer->rank; k++) {
            int64_t length = axes >> k & 1 ? layer->axes[k].most + 1 - layer->axes[k].least : 1;
            point[k] = axes >> k & 1 ? (uint64_t)(layer->axes[k].least + number / count % length)
                                     : scramble(~(uint64_t)k);
            count *= length;
        }
        expand(e, layer, point, 1);
    }
    e->work /= (double)count;
    e->moves /= (double)count;
}

static unsigned find_components(const tw_stencil *s, const tw_layer *layer)
{
    unsigned picks = layer->picks;
    for (const tw_link *link = layer->links; link < layer->links + layer->link_count; link++) {
        const tw_layer *read = &s->layers[link->layer];
        for (int axis = 0; !read->is_stored && axis < link->read->count; axis++) {
            if (!(read->components >> axis & 1))
                continue;
            tw_affine form;
            tw_affine_match(link->read->args[axis], &form);
            for (int k = 0; k < layer->rank; k++)
                picks |= tw_affine_coefficient(&form, layer->stage->indices[k]) ? 1U << k : 0;
        }
    }
    double count = 1;
    for (int k = 0; k < layer->rank; k++)
        count *= picks >> k & 1 ? (double)tw_stencil_length(s, &layer->axes[k]) : 1;
    return count <= MOST_COMPONENTS ? picks : 0;
}

/* A kernel that takes whole sites computes once what their components share, but shares nothing
 * between neighbours. A stage that shifts through a boundary rule would have many long bodies. */
static void weigh_kernel(tw_stencil *s, int n, bool is_alone)
{
    tw_layer *layer = &s->layers[n];
    expansion e;
    e.stencil = s;
    expand_site(&e, layer, 0);
    double work = e.shifts_ghosts && !is_alone ? INFINITY : e.work;
    if (layer->components && layer->read && !e.shifts && !s->is_plain) {
        expand_site(&e, layer, layer->components);
        layer->takes_sites = isfinite(e.work) && !e.shifts;
        /* With so many streams, arithmetic is done while they move. */
        double hidden = fmin(e.work - e.moves, e.moves + move_work(s, n));
        work = layer->takes_sites ? e.work - hidden / 2 : work;
    }
    layer->kernel_work = work + move_work(s, n);
    if (!layer->stage) /* its source */
        layer->kernel_work += FAR_WORK + MEMORY_WORK;
    if (!layer->read || s->is_plain) /* it is fetched once */
        layer->kernel_work += FAR_WORK;
}

double tw_stencil_elements(const tw_stencil *s, const tw_layer *layer)
{
    double elements = 1;
    for (int k = 0; k < layer->rank; k++)
        elements *= (double)tw_stencil_length(s, &layer->axes[k]);
    return elements;
}

bool tw_layer_has_ghosts(const tw_layer *layer)
{
    for (int k = 0; !layer->stage && k < layer->rank; k++)
        if (layer->axes[k].least < 0 || layer->axes[k].most >= layer->read->tensor->extents[k])
            return true;
    return false;
}

double tw_stencil_weigh(tw_stencil *s)
{
    double work = 0, points = tw_stencil_elements(s, &s->layers[s->count - 1]);
    bool is_alone = true;
    for (int n = 0; n < s->count - 1; n++)
        is_alone &= !s->layers[n].is_stored;
    for (int n = 0; n < s->count; n++) {
        tw_layer *layer = &s->layers[n];
        double share = 1 / points;
        for (int k = 0; k < layer->rank; k++) {
            const tw_reach *axis = &layer->axes[k];
            share *= (double)(axis->follows ? s->extents[__builtin_ctz(axis->follows)]
                                            : tw_stencil_length(s, axis));
        }
        layer->components = find_components(s, layer);
        layer->takes_sites = false;
        layer->kernel_work = 0;
        if (layer->is_stored)
            weigh_kernel(s, n, is_alone);
        else if (tw_layer_has_ghosts(layer)) /* it comes from main memory all the same */
            work += share * (MEMORY_WORK + (s->is_plain ? FAR_WORK : 0));
        work += share * layer->kernel_work;
    }
    return work;
}
