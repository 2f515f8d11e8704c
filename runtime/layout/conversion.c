/* The count of a loop is often a scalar, so a plan has two ways to run: on the caller's arrays, or
 * on converted copies. Each is an ordinary executable. */
#include "runtime/layout/conversion.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/layout/arrange.h"
#include "runtime/layout/permutation.h"
#include "runtime/layout/sweeps.h"
#include "runtime/overlap.h"

enum {
    WAYS = 8,
    WAY_BYTES = 4096,
    LEAST_BYTES = 1 << 18, /* of the fields that gain; less gains no time worth a compilation */
    LEAST_PASSES = 16      /* two permutations into fresh pages cost about five sweeps */
};

enum { DIRECT, CONVERTED };

typedef struct {
    int slot;
    tw_permutation in, out;
} field;

struct tw_conversion {
    tw_plan *plan;
    tw_settings settings;
    tw_sweeps sweeps;
    tw_placement placement;
    int field_count;
    field *fields;
    size_t bytes;
    int leader; /* the way that is the plan's own executable */

    pthread_mutex_t lock; /* of the rest, and of the fields' permutations */
    tw_executable *other;
    bool has_failed;
};

/* Whether neighbouring elements are components of one site, which no vector or warp wants. */
static bool is_aos(const tw_array *array, uint32_t components)
{
    int order[TW_MAX_RANK];
    tw_array_order_axes(array, order);
    for (int k = 0; k < array->rank; k++)
        if (array->extents[order[k]] > 1)
            return components >> order[k] & 1;
    return false;
}

/* Whether a site's components would fill one set of a processor's first cache. */
static bool is_crowded(const tw_array *array, uint32_t components)
{
    int64_t count = 1;
    for (int axis = 0; axis < array->rank; axis++)
        if (components >> axis & 1 &&
            array->strides[axis] * tw_types[array->type].size % WAY_BYTES == 0)
            count *= array->extents[axis];
    return count >= WAYS;
}

static bool gains(const tw_plan *plan, const tw_array *theirs, const tw_array *ours)
{
    if (is_aos(theirs, ours->components))
        return !is_aos(ours, ours->components);
    return !tw_target_is_gpu(&plan->chooser.target) && ours->arrangement.is_padded &&
           is_crowded(theirs, ours->components);
}

/* Replaces the swept `arrays` by their copies, and says whether that helps. Padding the rows
 * alone does not repay the copies. */
static bool choose_fields(tw_conversion *c, tw_array *arrays)
{
    tw_plan *plan = c->plan;
    size_t gaining = 0;
    for (int k = 0; k < plan->slot_count; k++) {
        const tw_array *theirs = &plan->slots[k].inner;
        tw_array ours;
        if (tw_array_is_arranged(theirs))
            return false;
        if (!c->sweeps.is_swept[k] || tw_array_overlaps_itself(theirs) ||
            tw_field_describe(plan->chooser.document, plan->program->tensors[k], &ours, NULL))
            continue;
        tw_chooser_arrange(&plan->chooser, &ours);
        if (!tw_array_is_arranged(&ours) || tw_arrays_match(&ours, theirs))
            continue;
        size_t bytes = (size_t)tw_array_span(&ours).high;
        gaining += gains(plan, theirs, &ours) ? bytes : 0;
        arrays[k] = ours;
        c->bytes += bytes;
        TW_PUSH(&plan->arena, c->fields, c->field_count, (field){.slot = k});
    }
    return plan->chooser.is_fixed ? c->field_count > 0
                                  : gaining >= LEAST_BYTES && gaining > c->bytes / 2;
}

static tw_status make_executable(const tw_conversion *c, int way, const void *const *scalars,
                                 tw_executable **executable, tw_error *err)
{
    const tw_placement *placement = way == CONVERTED ? &c->placement : &c->plan->placement;
    tw_settings settings = c->settings;
    settings.scalars = scalars;
    settings.memory -= way == CONVERTED && settings.memory ? c->bytes : 0;
    return tw_executable_create(placement->program, placement->views, &settings, executable, err);
}

static int choose_way(const tw_conversion *c, const void *const *scalars)
{
    int64_t passes = tw_sweeps_count(&c->sweeps, scalars);
    return passes < 0 ? c->leader : passes >= LEAST_PASSES ? CONVERTED : DIRECT;
}

/* The input scalars that the host can read now, in the caller's memory too. */
static const void *const *peek_at_scalars(tw_plan *plan)
{
    const void **scalars = TW_NEW(&plan->arena, const void *, plan->program->tensor_count);
    for (int k = 0; k < plan->slot_count; k++) {
        const tw_slot *slot = &plan->slots[k];
        tw_cell *value = TW_NEW(&plan->arena, tw_cell, 1);
        bool is_on_host = !plan->device || slot->is_staged || slot->data == &slot->value;
        if (slot->outer.rank == 0 && slot->data && is_on_host && !slot->residence &&
            tw_array_copy_element(slot->inner.type, value, slot->outer.type, slot->data, "",
                                  NULL) == TW_OK)
            scalars[k] = value;
    }
    return scalars;
}

tw_status tw_conversion_plan(tw_plan *plan, const tw_args *args, const tw_settings *settings,
                             tw_error *err)
{
    tw_arena *arena = &plan->arena;
    tw_conversion *c = TW_NEW(arena, tw_conversion, 1);
    *c = (tw_conversion){plan, *settings, tw_sweeps_find(arena, plan->program),
                         .lock = PTHREAD_MUTEX_INITIALIZER};
    if (c->sweeps.loop_count == 0)
        return TW_OK;
    tw_array *arrays =
        tw_arena_copy(arena, plan->placement.arrays, (size_t)plan->slot_count, sizeof *arrays);
    if (!choose_fields(c, arrays) || (settings->memory && c->bytes >= settings->memory))
        return TW_OK;
    const tw_program *program;
    TW_TRY(tw_args_bind(args, false, arena, &program, err));
    if (!tw_placement_make(arena, plan->chooser.document, program, arrays, plan->slot_count,
                           &c->placement))
        return TW_OK;
    if (settings->target)
        c->settings.target = tw_arena_string(arena, settings->target, strlen(settings->target));
    c->leader = choose_way(c, peek_at_scalars(plan));
    if (c->leader == DIRECT ||
        make_executable(c, CONVERTED, settings->scalars, &plan->executable, err) == TW_OK)
        plan->conversion = c;
    return TW_OK;
}

static void release_permutations(tw_conversion *c)
{
    for (int f = 0; f < c->field_count; f++) {
        tw_permutation_release(&c->fields[f].in);
        tw_permutation_release(&c->fields[f].out);
    }
}

void tw_conversion_destroy(tw_conversion *c)
{
    if (!c)
        return;
    release_permutations(c);
    tw_executable_destroy(c->other);
    pthread_mutex_destroy(&c->lock);
}

bool tw_conversion_leads(const tw_conversion *c)
{
    return c && c->leader == CONVERTED;
}

size_t tw_conversion_bytes(const tw_conversion *c)
{
    return tw_conversion_leads(c) ? c->bytes : 0;
}

static tw_status make_permutations(tw_conversion *c, tw_error *err)
{
    release_permutations(c);
    for (field *f = c->fields; f < c->fields + c->field_count; f++) {
        const tw_argument *argument = &c->plan->slots[f->slot].argument;
        const tw_array *theirs = &c->plan->placement.arrays[f->slot];
        const tw_array *ours = &c->placement.arrays[f->slot];
        if (!argument->is_overwritten)
            TW_TRY(tw_permutation_make(&f->in, ours, theirs, &c->settings, err));
        if (argument->is_output)
            TW_TRY(tw_permutation_make(&f->out, theirs, ours, &c->settings, err));
    }
    return TW_OK;
}

tw_status tw_conversion_load(tw_conversion *c, tw_error *err)
{
    return tw_conversion_leads(c) ? make_permutations(c, err) : TW_OK;
}

/* The way that is not the plan's own is only faster, so a failure just rules it out: NULL. */
static tw_executable *find_executable(tw_conversion *c, int way, const void *const *scalars)
{
    if (way == c->leader)
        return c->plan->executable;
    tw_error ignored;
    pthread_mutex_lock(&c->lock);
    if (!c->other && !c->has_failed)
        c->has_failed = make_executable(c, way, scalars, &c->other, &ignored) != TW_OK ||
                        tw_executable_load(c->other, &ignored) != TW_OK ||
                        (way == CONVERTED && make_permutations(c, &ignored) != TW_OK);
    tw_executable *other = c->has_failed ? NULL : c->other;
    pthread_mutex_unlock(&c->lock);
    return other;
}

/* `*base` is what to give back. */
static tw_status take_copy(const tw_conversion *c, int slot, void *stream, void **data, void **base,
                           tw_error *err)
{
    tw_array copy = c->placement.arrays[slot];
    const char *name = c->plan->slots[slot].argument.name;
    if (c->plan->device) {
        TW_TRY(tw_device_take(c->plan->device, (size_t)tw_array_span(&copy).high, name, stream,
                              base, err));
        *data = *base;
        return TW_OK;
    }
    TW_TRY(tw_array_reserve(&copy, name, false, err));
    *data = copy.data;
    *base = copy.base;
    return TW_OK;
}

static tw_status take_copies(const tw_conversion *c, void *stream, void **data, void **bases,
                             tw_error *err)
{
    for (const field *f = c->fields; f < c->fields + c->field_count; f++)
        TW_TRY(take_copy(c, f->slot, stream, &data[f->slot], &bases[f - c->fields], err));
    return TW_OK;
}

static tw_status run_on_copies(const tw_conversion *c, tw_executable *executable,
                               const tw_call *call, void **data, tw_error *err)
{
    for (const field *f = c->fields; f < c->fields + c->field_count; f++)
        if (f->in.executable)
            TW_TRY(
                tw_permutation_run(&f->in, data[f->slot], call->data[f->slot], call->stream, err));
    tw_call inner = *call;
    inner.data = data;
    inner.copies += c->bytes;
    TW_TRY(tw_executable_call(executable, &inner, err));
    for (const field *f = c->fields; f < c->fields + c->field_count; f++)
        if (f->out.executable)
            TW_TRY(
                tw_permutation_run(&f->out, call->data[f->slot], data[f->slot], call->stream, err));
    return TW_OK;
}

/* If there is no memory for the copies, nothing runs, and `*has_room` is false. */
static tw_status call_converted(const tw_conversion *c, tw_executable *executable,
                                const tw_call *call, bool *has_room, tw_error *err)
{
    void *bases[c->field_count], *data[c->plan->program->tensor_count];
    memcpy(data, call->data, sizeof data);
    memset(bases, 0, sizeof bases);
    tw_status status = take_copies(c, call->stream, data, bases, err);
    *has_room = status == TW_OK;
    if (*has_room)
        status = run_on_copies(c, executable, call, data, err);
    for (int f = 0; f < c->field_count; f++) {
        if (c->plan->device)
            tw_device_give_back(c->plan->device, bases[f], call->stream);
        else
            free(bases[f]);
    }
    return status;
}

tw_status tw_conversion_call(tw_conversion *c, const tw_call *call, tw_error *err)
{
    const void *const *scalars = c->plan->device ? call->scalars : (const void *const *)call->data;
    /* The cap was checked for the plan's own way, with whatever inputs this run has copied. */
    bool may_change = !call->memory || call->copies + c->settings.memory <= call->memory;
    int way = may_change ? choose_way(c, scalars) : c->leader;
    if (!find_executable(c, way, scalars))
        way = c->leader;
    tw_status status = TW_OK;
    if (way == CONVERTED) {
        bool has_room;
        status = call_converted(c, find_executable(c, way, scalars), call, &has_room, err);
        if (has_room || !may_change)
            return status;
    }
    tw_executable *direct = find_executable(c, DIRECT, scalars);
    return direct ? tw_executable_call(direct, call, err) : status;
}

void tw_conversion_explain(const tw_conversion *c, tw_text *text)
{
    tw_text_add(text, c->leader == CONVERTED ? "converted on entry and exit:"
                                             : "a longer loop would convert:");
    for (int f = 0; f < c->field_count; f++)
        tw_text_format(text, " %s,", c->plan->slots[c->fields[f].slot].argument.name);
    tw_text_format(text, " %zu bytes, from %d passes on\n", c->bytes, LEAST_PASSES);
    if (c->leader == CONVERTED)
        tw_placement_explain(&c->placement, text);
}
