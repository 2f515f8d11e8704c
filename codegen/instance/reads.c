/* Finds elements in a home: by strides where the subscripts are affine and stay inside it, and
 * otherwise by a gather. Loop counters move a buffer's pointer. */
#include "codegen/instance/builder.h"

bool tw_home_holds(tw_builder *b, const tw_home *home, const tw_form *const *subscripts, int rank)
{
    for (int i = 0; i < rank; i++)
        if (subscripts[i]->scale ||
            !tw_form_stays(b, subscripts[i], home->firsts[i], home->firsts[i] + home->extents[i]))
            return false;
    return true;
}

static tw_form *offset_form(tw_builder *b, const tw_home *home, const tw_form *const *subscripts,
                            int rank)
{
    tw_form *offset = tw_form_constant(b, 0);
    for (int i = 0; i < rank; i++) {
        const tw_form *along =
            tw_form_sum(b, subscripts[i], tw_form_constant(b, home->firsts[i]), -1);
        offset = tw_form_sum(b, offset, along, home->strides[i]);
    }
    return offset;
}

/* Takes the counters' part out of an offset. */
static tw_form *take_moves(tw_builder *b, const tw_form *offset)
{
    tw_form *moves = tw_form_constant(b, 0);
    for (int v = TW_MAX_AXES; v < TW_VARIABLES; v++)
        moves->by[v] = offset->by[v];
    return moves;
}

static bool moves_so(const tw_builder *b, int buffer, const tw_form *moves)
{
    for (int k = 0; k < b->counter_count; k++) {
        int64_t stride = 0;
        for (int m = 0; m < b->instance->move_count; m++)
            if (b->instance->moves[m].buffer == buffer &&
                b->instance->moves[m].counter == b->counters[k])
                stride = b->instance->moves[m].stride;
        if (stride != moves->by[TW_MAX_AXES + k])
            return false;
    }
    return true;
}

/* What is left of the buffer is what lies in the storage for every value of the counters. */
static void set_moves(tw_builder *b, int buffer, const tw_form *moves)
{
    tw_interval moved = tw_form_bounds(b, moves, NULL);
    b->graph->group.buffers[buffer].low -= moved.least;
    b->graph->group.buffers[buffer].high -= moved.most;
    b->graph->group.buffers[buffer].travel = moved.most - moved.least;
    for (int k = 0; k < b->counter_count; k++)
        if (moves->by[TW_MAX_AXES + k])
            TW_PUSH(b->arena, b->instance->moves, b->instance->move_count,
                    ((tw_move){buffer, b->counters[k], moves->by[TW_MAX_AXES + k]}));
}

/* Any buffer but the output's. */
static int find_input(tw_builder *b, const tw_home *home, const tw_form *moves)
{
    tw_group *g = &b->graph->group;
    tw_instance *instance = b->instance;
    for (int buffer = 1; buffer < g->buffer_count; buffer++)
        if (instance->storages[buffer] == home->storage && moves_so(b, buffer, moves))
            return buffer;
    TW_PUSH(b->arena, instance->storages, instance->storage_count, home->storage);
    int buffer = TW_PUSH(b->arena, g->buffers, g->buffer_count, home->buffer);
    set_moves(b, buffer, moves);
    return buffer;
}

static void fill_access(const tw_form *offset, int buffer, tw_access *access)
{
    *access = (tw_access){buffer, offset->constant, {0}};
    for (int axis = 0; axis < TW_MAX_AXES; axis++)
        access->strides[axis] = offset->by[axis];
}

void tw_home_write(tw_builder *b, const tw_home *home, const tw_form *const *subscripts, int rank)
{
    const tw_form *offset = offset_form(b, home, subscripts, rank);
    set_moves(b, 0, take_moves(b, offset));
    fill_access(offset, 0, &b->graph->group.accesses[0]);
    b->written = subscripts;
}

tw_home *tw_home_like(tw_arena *arena, const tw_home *home, int rank, tw_type type, int copies,
                      const char *name, tw_steps *steps)
{
    tw_home *like = tw_arena_copy(arena, home, 1, sizeof *home);
    like->buffer = (tw_buffer){.type = type, .high = 1};
    for (int i = rank - 1; i >= 0; i--) {
        like->strides[i] = like->buffer.high;
        like->buffer.high *= like->extents[i];
    }
    like->buffer.high *= copies;
    like->storage = tw_steps_add_storage(arena, steps, name, &like->buffer);
    return like;
}

const tw_form **tw_home_sweep(tw_builder *b, const tw_home *home, int rank)
{
    const tw_form **subscripts = TW_NEW(b->arena, const tw_form *, rank + 1);
    for (int i = 0; i < rank; i++) {
        tw_form *form = tw_form_constant(b, home->firsts[i]);
        if (home->extents[i] > 1)
            form->by[tw_axis_add(b, home->extents[i], &b->graph->group.parallel)] = 1;
        subscripts[i] = form;
    }
    tw_home_write(b, home, subscripts, rank);
    return subscripts;
}

/* Whether a read is apart from all that is written: u[t, i] from u[t + 1, i], or u[1] from u[0]. */
static bool is_apart(tw_builder *b, const tw_form *const *subscripts, int rank)
{
    for (int i = 0; i < rank; i++) {
        const tw_form *read = subscripts[i], *written = b->written[i];
        /* A stage may later be shifted along any axis, which only a fixed subscript survives. */
        bool is_fixed = !read->scale && !tw_form_axes(b, read);
        if (!is_fixed && !tw_form_has_counters(read) && !tw_form_has_counters(written))
            continue;
        tw_form *steps = tw_form_sum(b, written, take_moves(b, written), -1);
        tw_interval span = tw_form_bounds(b, steps, NULL);
        tw_interval from = tw_form_bounds(b, read, take_moves(b, written));
        if (from.most < span.least || from.least > span.most)
            return true;
    }
    return false;
}

static TW_OWN_FRAME int read_strided(tw_builder *b, const tw_home *home,
                                     const tw_form *const *subscripts, int rank)
{
    const tw_form *offset = offset_form(b, home, subscripts, rank), *moves = take_moves(b, offset);
    bool overlaps =
        home->storage == b->instance->storages[0] && !(b->written && is_apart(b, subscripts, rank));
    bool is_output = overlaps && b->written && moves_so(b, 0, moves);
    b->instance->aliases |= overlaps && !is_output;
    tw_access access;
    fill_access(offset, is_output ? 0 : find_input(b, home, moves), &access);
    return tw_graph_read(b->graph, &access);
}

int tw_home_offset(tw_builder *b, const tw_home *home, const tw_form *const *subscripts, int rank,
                   int *exists)
{
    *exists = TW_NONE;
    for (int i = 0; i < rank; i++)
        *exists = tw_make_both(
            b, *exists,
            tw_form_test(b, subscripts[i], home->firsts[i], home->firsts[i] + home->extents[i]));
    return tw_form_node(b, offset_form(b, home, subscripts, rank));
}

int tw_home_read(tw_builder *b, const tw_home *home, const tw_form *const *subscripts, int rank)
{
    if (tw_home_holds(b, home, subscripts, rank))
        return read_strided(b, home, subscripts, rank);
    b->irregularities++;
    for (int i = 0; i < rank; i++)
        if (home->extents[i] == 0)
            return tw_make_real(b, home->buffer.type, 0);
    int exists, offset = tw_home_offset(b, home, subscripts, rank, &exists);
    if (exists != TW_NONE)
        offset = tw_graph_node(b->graph, (tw_node){TW_NODE_APPLY, TW_OP_IF, TW_I64,
                                                   .args = {exists, offset, tw_make_integer(b, 0)},
                                                   .which = TW_OR_ANY});
    b->instance->aliases |= home->storage == b->instance->storages[0] &&
                            (exists != TW_NONE || !b->written || !is_apart(b, subscripts, rank));
    tw_node gather = {TW_NODE_GATHER, .type = home->buffer.type, .args = {offset, TW_NONE, TW_NONE},
                      .which = find_input(b, home, tw_form_constant(b, 0))};
    return tw_graph_node(b->graph, gather);
}
