/* Decides which statements of a loop swap, and adds the steps that keep edges and end values. */
#include "codegen/plan/swaps.h"

#include "codegen/instance/points.h"
#include "codegen/plan/groups.h"
#include "codegen/plan/levels.h"
#include "codegen/plan/uses.h"

typedef struct {
    tw_home own;
    tw_home *twin;   /* or NULL */
    int holder;      /* the tensor that has its value while it is stale, or TW_NONE */
    int family;      /* the same for all tensors that exchange memory; TW_NONE if it never does */
    bool is_plain;   /* the loop's own body assigns it, and nothing nested does */
    bool keeps_edge; /* its twin got the edges before the loop, and they never change */
} field;

struct tw_swaps {
    tw_arena *arena;
    const tw_homes *homes;
    tw_home *tensors;
    const tw_statement *loop;
    tw_steps *steps;
    field *fields;      /* by tensor */
    tw_uses *uses;      /* by statement, and then those of `until` */
    tw_uses test, rest; /* of `while`, and of the program outside the loop */
    bool is_twinned;    /* the assignment in hand */
    int donor;          /* the tensor whose memory it overwrites, or TW_NONE */
};

static void copy_box(tw_swaps *w, const tw_home *from, const tw_home *to, int rank,
                     const tw_interval *box)
{
    tw_instance *instance = TW_NEW(w->arena, tw_instance, 1);
    tw_builder *b = tw_builder_create(w->arena, w->homes, to, instance, NULL);
    const tw_form **subscripts = TW_NEW(w->arena, const tw_form *, rank);
    for (int axis = 0; axis < rank; axis++) {
        tw_form *form = tw_form_constant(b, box[axis].least);
        int64_t extent = box[axis].most - box[axis].least + 1;
        if (extent > 1)
            form->by[tw_axis_add(b, extent, &b->graph->group.parallel)] = 1;
        subscripts[axis] = form;
    }
    tw_home_write(b, to, subscripts, rank);
    b->graph->group.result = tw_home_read(b, from, subscripts, rank);
    instance->is_part = true;
    tw_groups_add(w->arena, w->steps, instance);
    w->steps->steps[w->steps->step_count - 1].is_copy = true;
}

static void whole_box(const tw_tensor *tensor, tw_interval *box)
{
    for (int axis = 0; axis < tensor->rank; axis++)
        box[axis] = (tw_interval){0, tensor->extents[axis] - 1};
}

/* Copies the elements that an assignment's box leaves out. */
static void copy_edges(tw_swaps *w, const tw_home *from, const tw_home *to, const tw_stage *stage)
{
    int rank = stage->target->rank;
    tw_interval box[TW_MAX_RANK], part[TW_MAX_RANK];
    tw_assignment_box(stage, box);
    whole_box(stage->target, part);
    for (int axis = 0; axis < rank; axis++) {
        const tw_interval sides[] = {{0, box[axis].least - 1},
                                     {box[axis].most + 1, part[axis].most}};
        for (int side = 0; side < 2; side++) {
            part[axis] = sides[side];
            if (part[axis].least <= part[axis].most)
                copy_box(w, from, to, rank, part);
        }
        part[axis] = box[axis];
    }
}

/* How much of its target an assignment's box holds; 0 if it has no box. */
static double box_share(const tw_stage *stage)
{
    tw_interval box[TW_MAX_RANK];
    double share = tw_assignment_box(stage, box);
    for (int axis = 0; share > 0 && axis < stage->target->rank; axis++)
        share *=
            (double)(box[axis].most - box[axis].least + 1) / (double)stage->target->extents[axis];
    return share;
}

static bool has_room(const tw_swaps *w, const tw_home *home)
{
    return !w->steps->memory || (size_t)tw_buffer_bytes(&home->buffer) <= w->steps->memory / 2;
}

/* Whether an assignment, if it wrote `output`, would read that at other points. */
static bool reads_around(const tw_swaps *w, const tw_stage *stage, const tw_home *output,
                         bool unsure)
{
    tw_instance *instance = TW_NEW(w->arena, tw_instance, 1);
    tw_error ignored;
    if (tw_instance_make(w->arena, w->homes, stage, output, instance, &ignored) != TW_OK)
        return unsure;
    return instance->aliases || tw_groups_reads_others(instance);
}

static bool wants_twin(const tw_swaps *w, int s)
{
    const tw_stage *stage = w->loop->body.statements[s].stage;
    const tw_tensor *target = stage->target;
    const field *f = &w->fields[target->id];
    return f->is_plain && w->uses[s].reads[target->id] && box_share(stage) >= 0.25 &&
           tw_home_is_compact(&f->own, target->rank) && has_room(w, &f->own) &&
           reads_around(w, stage, &f->own, false);
}

static tw_home *make_twin(tw_swaps *w, const tw_home *like)
{
    tw_home *twin = tw_arena_copy(w->arena, like, 1, sizeof *like);
    const char *name = tw_arena_format(w->arena, "%s-twin", w->steps->storages[like->storage].name);
    twin->storage = tw_steps_add_storage(w->arena, w->steps, name, &twin->buffer);
    twin->is_blank = true;
    tw_storage *storage = &w->steps->storages[twin->storage];
    storage->home = twin;
    storage->rank = w->steps->storages[like->storage].rank;
    storage->bytes = (size_t)tw_buffer_bytes(&twin->buffer);
    storage->lead = (size_t)(-twin->buffer.low * tw_buffer_unit(&twin->buffer));
    w->steps->minds_memory = true;
    return twin;
}

static void add_swap(tw_swaps *w, int a, int b)
{
    tw_step step = {TW_STEP_SWAP, .storages = TW_NEW(w->arena, int, 2)};
    step.storages[0] = a;
    step.storages[1] = b;
    TW_PUSH(w->arena, w->steps->steps, w->steps->step_count, step);
}

static void unite(tw_swaps *w, int a, int b)
{
    int old = w->fields[b].family;
    if (w->fields[a].family == TW_NONE)
        w->fields[a].family = a;
    for (int t = 0; t < w->homes->program->tensor_count; t++)
        if (t == b || (old != TW_NONE && w->fields[t].family == old))
            w->fields[t].family = w->fields[a].family;
}

/* The next statement after `s` that assigns a tensor, going round the loop. */
static int next_writer(const tw_swaps *w, int s, int tensor)
{
    do
        s = (s + 1) % w->loop->body.count;
    while (!w->uses[s].writes[tensor]);
    return s;
}

/* Whether a tensor is read before the first assignment of a pass has finished. */
static bool is_read_first(const tw_swaps *w, int tensor)
{
    bool is_read = w->test.reads[tensor];
    for (int s = next_writer(w, w->loop->body.count - 1, tensor); s >= 0; s--)
        is_read |= w->uses[s].reads[tensor];
    return is_read;
}

/* Whether nothing needs the value that a tensor has at the end of a pass. */
static bool is_dead(const tw_swaps *w, int tensor)
{
    int first = next_writer(w, w->loop->body.count - 1, tensor);
    return w->homes->program->tensors[tensor]->role != TW_ROLE_ARGUMENT && !w->rest.reads[tensor] &&
           !is_read_first(w, tensor) && box_share(w->loop->body.statements[first].stage) == 1;
}

/* Whether `holder` keeps the value of `tensor` from the copy at `s` for as long as it is wanted. */
static bool may_go_stale(const tw_swaps *w, int s, int tensor, int holder)
{
    int writer = next_writer(w, s, tensor), last = writer > s ? writer : w->loop->body.count;
    if (box_share(w->loop->body.statements[writer].stage) < 0.25 ||
        (writer < s && is_read_first(w, tensor)))
        return false;
    bool is_lost = false;
    for (int k = s + 1; k <= last; k++) {
        if (is_lost && w->uses[k].reads[tensor])
            return false;
        is_lost |= w->uses[k].writes[holder];
    }
    return !is_lost || writer > s || is_dead(w, tensor);
}

/* Whether `source` can give its memory to `target`. */
static bool may_give(const tw_swaps *w, int source, int target)
{
    const field *from = &w->fields[source], *to = &w->fields[target];
    int rank = w->homes->program->tensors[source]->rank;
    bool may = from->is_plain && to->is_plain && from->holder == TW_NONE && !from->keeps_edge &&
               !to->keeps_edge && rank == w->homes->program->tensors[target]->rank &&
               tw_homes_lie_alike(&from->own, &to->own, rank) &&
               tw_home_is_compact(&from->own, rank) && has_room(w, &from->own);
    for (int t = 0; t < w->homes->program->tensor_count; t++)
        may &= w->fields[t].holder != source;
    return may;
}

/* Whether the statement at `s` is the last to need the present value of a tensor. */
static bool dies_at(const tw_swaps *w, int s, int tensor)
{
    int writer = next_writer(w, s, tensor), last = writer > s ? writer : w->loop->body.count;
    bool dies =
        writer > s ? box_share(w->loop->body.statements[writer].stage) == 1 : is_dead(w, tensor);
    for (int k = s + 1; k <= last; k++)
        dies &= !w->uses[k].reads[tensor];
    return dies;
}

/* Whether the statement at `s` reads a tensor's memory, under its name or that of a stale one. */
static bool reads_memory_of(const tw_swaps *w, int s, int tensor)
{
    bool reads = false;
    for (int t = 0; t < w->homes->program->tensor_count; t++)
        reads |= w->uses[s].reads[t] &&
                 (w->fields[t].holder == TW_NONE ? t : w->fields[t].holder) == tensor;
    return reads;
}

/* An old time level that the statement at `s` can overwrite as it reads it, or TW_NONE. */
static int find_donor(const tw_swaps *w, int s)
{
    const tw_stage *stage = w->loop->body.statements[s].stage;
    int id = stage->target->id;
    if (box_share(stage) < 1 || reads_memory_of(w, s, id))
        return TW_NONE;
    for (int t = 0; t < w->homes->program->tensor_count; t++) {
        if (t == id || !w->uses[s].reads[t] || !may_give(w, t, id) || !dies_at(w, s, t))
            continue;
        tw_home output = w->fields[t].own;
        output.is_blank = true;
        if (!reads_around(w, stage, &output, true))
            return t;
    }
    return TW_NONE;
}

/* A tensor that one statement alone assigns has edges that never change. */
static void prepare_twin(tw_swaps *w, int s)
{
    const tw_stage *stage = w->loop->body.statements[s].stage;
    int id = stage->target->id;
    field *f = &w->fields[id];
    bool is_copied = false;
    for (const tw_statement *at = w->loop->body.statements;
         at < w->loop->body.statements + w->loop->body.count; at++)
        is_copied |=
            at->kind == TW_STATEMENT_ASSIGN && tw_assignment_copied(at->stage) == stage->target;
    if (is_copied || next_writer(w, s, id) != s || box_share(stage) == 1 || !wants_twin(w, s))
        return;
    f->twin = make_twin(w, &f->own);
    f->keeps_edge = true;
    copy_edges(w, &f->own, f->twin, stage);
}

tw_swaps *tw_swaps_open(tw_arena *arena, const tw_homes *homes, tw_home *tensors,
                        const tw_statement *loop, tw_steps *steps)
{
    const tw_program *program = homes->program;
    int count = loop->body.count;
    tw_swaps *w = TW_NEW(arena, tw_swaps, 1);
    *w = (tw_swaps){arena,
                    homes,
                    tensors,
                    loop,
                    steps,
                    TW_NEW(arena, field, program->tensor_count),
                    .uses = TW_NEW(arena, tw_uses, count + 1)};
    for (int s = 0; s < count; s++)
        w->uses[s] =
            tw_uses_of_block(arena, program, (tw_block){1, &loop->body.statements[s]}, NULL);
    w->uses[count] = tw_uses_of_formula(arena, program, loop->until);
    w->test = tw_uses_of_formula(arena, program, loop->condition);
    w->rest = tw_uses_of_block(arena, program, program->body, loop);
    for (int t = 0; t < program->tensor_count; t++) {
        bool writes[2] = {false, program->tensors[t]->is_private};
        for (int s = 0; s < count; s++)
            writes[loop->body.statements[s].kind != TW_STATEMENT_ASSIGN] |= w->uses[s].writes[t];
        w->fields[t] = (field){tensors[t], NULL, TW_NONE, TW_NONE, writes[0] && !writes[1], false};
    }
    for (int s = 0; s < count; s++)
        if (loop->body.statements[s].kind == TW_STATEMENT_ASSIGN)
            prepare_twin(w, s);
    return w;
}

const tw_home *tw_swaps_before(tw_swaps *swaps, const tw_statement *assignment)
{
    int s = (int)(assignment - swaps->loop->body.statements), id = assignment->stage->target->id;
    field *f = &swaps->fields[id];
    const tw_tensor *source = tw_assignment_copied(assignment->stage);
    swaps->is_twinned = false;
    swaps->donor = TW_NONE;
    if (source && may_give(swaps, source->id, id) && may_go_stale(swaps, s, source->id, id)) {
        field *from = &swaps->fields[source->id];
        unite(swaps, id, source->id);
        add_swap(swaps, f->own.storage, from->own.storage);
        copy_edges(swaps, &f->own, &from->own,
                   swaps->loop->body.statements[next_writer(swaps, s, source->id)].stage);
        from->holder = id;
        swaps->tensors[source->id].storage = f->own.storage;
        return NULL;
    }
    tw_home *own = tw_arena_copy(swaps->arena, &f->own, 1, sizeof *own);
    swaps->donor = source ? TW_NONE : find_donor(swaps, s);
    if (swaps->donor != TW_NONE) {
        unite(swaps, id, swaps->donor);
        add_swap(swaps, own->storage, swaps->tensors[swaps->donor].storage);
        swaps->tensors[swaps->donor].storage = own->storage;
    }
    own->is_blank = f->holder != TW_NONE || swaps->donor != TW_NONE;
    swaps->is_twinned = !own->is_blank && (f->keeps_edge || wants_twin(swaps, s));
    if (swaps->is_twinned && !f->twin)
        f->twin = make_twin(swaps, &f->own);
    return swaps->is_twinned ? f->twin : own;
}

void tw_swaps_after(tw_swaps *swaps, const tw_statement *assignment)
{
    int id = assignment->stage->target->id;
    field *f = &swaps->fields[id];
    f->holder = TW_NONE;
    swaps->tensors[id] = f->own;
    if (swaps->donor != TW_NONE)
        swaps->tensors[swaps->donor] = swaps->fields[swaps->donor].own;
    if (!swaps->is_twinned)
        return;
    if (!f->keeps_edge)
        copy_edges(swaps, &f->own, f->twin, assignment->stage);
    add_swap(swaps, f->own.storage, f->twin->storage);
    unite(swaps, id, id);
}

static void add_member(tw_swaps *w, tw_settling *settling, int storage, int source)
{
    TW_PUSH(w->arena, settling->members, settling->count, ((tw_member){storage, source}));
}

/* Scratch starts where an argument of its family does in a cache line, as the kernels expect. */
static void mark_storages(tw_swaps *w, const tw_settling *settling)
{
    tw_storage *storages = w->steps->storages;
    int model = settling->members[0].storage;
    for (const tw_member *m = settling->members; m < settling->members + settling->count; m++)
        model = storages[m->storage].bytes ? model : m->storage;
    for (const tw_member *m = settling->members; m < settling->members + settling->count; m++) {
        tw_storage *storage = &storages[m->storage];
        if (storage->is_swapped)
            continue;
        storage->is_swapped = true;
        storage->follows = storage->bytes && !storages[model].bytes ? model : TW_NONE;
        storage->bytes += storage->follows == TW_NONE ? 0 : TW_LINE_BYTES;
    }
}

static bool is_wanted(const tw_swaps *w, int tensor)
{
    for (int t = 0; t < w->homes->program->tensor_count; t++)
        if ((t == tensor || w->fields[t].holder == tensor) && !is_dead(w, t))
            return true;
    return false;
}

static void settle(tw_swaps *w, int family)
{
    const tw_program *program = w->homes->program;
    tw_settling *settling = TW_NEW(w->arena, tw_settling, 1);
    bool has_spare = false;
    for (int t = 0; t < program->tensor_count; t++) {
        const field *f = &w->fields[t];
        if (f->family != family)
            continue;
        int source = !is_wanted(w, t) ? TW_NONE : f->holder != TW_NONE ? f->holder : t;
        add_member(w, settling, t, source);
        w->steps->storages[t].starts_zero &= !is_dead(w, t);
        if (f->twin)
            add_member(w, settling, f->twin->storage, TW_NONE);
        has_spare |= f->twin || source != t;
    }
    const tw_home *own = &w->fields[family].own;
    if (!has_spare)
        add_member(w, settling, make_twin(w, own)->storage, TW_NONE);
    mark_storages(w, settling);
    tw_home other = *own;
    other.storage = settling->members[settling->members[0].storage == own->storage].storage;
    tw_interval box[TW_MAX_RANK];
    whole_box(program->tensors[family], box);
    copy_box(w, &other, own, program->tensors[family]->rank, box);
    w->steps->steps[w->steps->step_count - 1].settling = settling;
}

void tw_swaps_close(tw_swaps *swaps)
{
    for (int t = 0; t < swaps->homes->program->tensor_count; t++) {
        swaps->tensors[t] = swaps->fields[t].own;
        if (swaps->fields[t].family == t)
            settle(swaps, t);
    }
}
