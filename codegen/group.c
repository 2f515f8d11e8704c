/* Facts about a group: its work, its traffic and its name. */
#include "codegen/group.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "codegen/coarse.h"
#include "codegen/components.h"

bool tw_node_scatters(const tw_group *group, int n)
{
    while (group->nodes[n].kind == TW_NODE_REDUCE)
        n = group->nodes[n].args[0];
    return group->nodes[n].kind == TW_NODE_SCATTER;
}

bool tw_group_scatters(const tw_group *group)
{
    return tw_node_scatters(group, group->result);
}

int tw_node_buffer(const tw_group *group, const tw_node *node)
{
    if (node->kind == TW_NODE_GATHER)
        return node->which;
    return node->kind == TW_NODE_READ ? group->accesses[node->which].buffer : TW_NONE;
}

tw_value tw_reducer_identity(tw_op reducer, tw_type type)
{
    if (reducer == TW_OP_LOWER)
        return (tw_value){.type = type, .real = INFINITY, .imag = INFINITY};
    if (reducer == TW_OP_LOG_ADD)
        return (tw_value){.type = type, .real = -INFINITY};
    double plain = reducer == TW_OP_MUL ? 1 : 0;
    if (reducer == TW_OP_MIN || reducer == TW_OP_MAX)
        plain = reducer == TW_OP_MIN ? INFINITY : -INFINITY; /* casts saturate */
    return tw_value_cast((tw_value){.type = TW_F64, .real = plain}, type);
}

int64_t tw_axes_volume(const int64_t *extents, tw_axes axes)
{
    int64_t volume = 1;
    TW_EACH_AXIS (axis, axes)
        if (__builtin_mul_overflow(volume, extents[axis], &volume))
            return INT64_MAX;
    return volume;
}

tw_axes tw_access_axes(const tw_group *group, const tw_access *access)
{
    tw_axes axes = 0;
    for (int axis = 0; axis < group->axis_count; axis++)
        if (access->strides[axis])
            axes |= TW_AXIS(axis);
    return axes;
}

bool tw_accesses_are_alike(const tw_access *a, const tw_access *b)
{
    return a->buffer == b->buffer && memcmp(a->strides, b->strides, sizeof a->strides) == 0;
}

bool tw_access_is_shifted(const tw_group *g, int access)
{
    for (int other = 1; other < access; other++)
        if (g->accesses[other].buffer == g->accesses[access].buffer &&
            memcmp(g->accesses[other].strides, g->accesses[access].strides,
                   sizeof(int64_t) * (size_t)g->axis_count) == 0)
            return true;
    return false;
}

static double operation_flops(tw_op op, tw_type type)
{
    if (op == TW_OP_CAST || op == TW_OP_CONJ || op == TW_OP_NEG || op == TW_OP_REAL ||
        op == TW_OP_IMAG || op == TW_OP_COMPLEX || op == TW_OP_IF)
        return 0;
    if (!tw_type_is_complex(type) || op == TW_OP_LOWER)
        return 1;
    return op == TW_OP_ADD || op == TW_OP_SUB ? 2 : 6;
}

double tw_group_flops(const tw_group *group)
{
    double flops = 0;
    bool reduces = group->term != TW_NONE;
    if (reduces)
        flops = (double)tw_axes_volume(group->extents, group->parallel | group->reduced) *
                operation_flops(group->reducer, group->nodes[group->term].type);
    for (int n = 0; n <= group->result; n++) {
        const tw_node *node = &group->nodes[n];
        /* What is done with a finished total is not counted, as is usual for a GEMM. */
        bool finishes = reduces && !(node->uses & ~group->parallel);
        /* Nor are the masks and offsets of a float formula. */
        if (tw_type_is_integer(node->type) && !tw_type_is_integer(group->buffers[0].type))
            continue;
        if (node->kind == TW_NODE_REDUCE || (node->kind == TW_NODE_APPLY && !finishes))
            flops += (double)tw_axes_volume(group->extents, node->uses | node->over) *
                     operation_flops(node->op, node->type);
    }
    return flops;
}

static double access_bytes(const tw_group *group, int access)
{
    const tw_access *a = &group->accesses[access];
    return (double)tw_axes_volume(group->extents, tw_access_axes(group, a)) *
           tw_types[group->buffers[a->buffer].type].size;
}

bool tw_group_minds_phase(const tw_group *group)
{
    return access_bytes(group, 0) >= 1 << 20;
}

double tw_group_bytes_read(const tw_group *group, int b)
{
    double most = 0, all = 0;
    for (int n = 0; n <= group->result; n++) {
        const tw_node *node = &group->nodes[n];
        if (tw_node_buffer(group, node) == b)
            all += (double)tw_axes_volume(group->extents, node->uses) * tw_types[node->type].size;
        if (node->kind == TW_NODE_READ && group->accesses[node->which].buffer == b)
            most = fmax(most, access_bytes(group, node->which));
        if (node->kind == TW_NODE_READ && group->accesses[node->which].buffer == b &&
            tw_access_is_coarse(group, node->which) && !tw_access_is_shifted(group, node->which))
            most = fmax(most,
                        fmin(access_bytes(group, node->which) * tw_coarse_share(group, node->which),
                             (double)tw_buffer_bytes(&group->buffers[b])));
        if (node->kind == TW_NODE_GATHER && node->which == b)
            most = fmax(most, fmin((double)tw_axes_volume(group->extents, node->uses) *
                                       tw_types[node->type].size,
                                   (double)tw_buffer_bytes(&group->buffers[b])));
    }
    /* Each component has reads of its own. */
    return tw_group_components(group) ? fmin(all, (double)tw_buffer_bytes(&group->buffers[b]))
                                      : most;
}

void tw_group_bytes(const tw_group *group, double *read, double *written)
{
    *written = access_bytes(group, 0);
    *read = 0;
    for (int b = 0; b < group->buffer_count; b++)
        *read += tw_group_bytes_read(group, b);
}

static void print_list(tw_text *text, const int64_t *values, int count)
{
    for (int i = 0; i < count; i++)
        tw_text_format(text, "%s%" PRId64, i ? "," : "", values[i]);
}

static void print_node(const tw_group *group, const tw_node *node, tw_text *text)
{
    tw_text_format(text, " %s:", tw_types[node->type].name);
    switch (node->kind) {
    case TW_NODE_CONSTANT: /* its value changes no schedule's speed or legality */
        tw_text_add(text, "constant");
        break;
    case TW_NODE_POSITION:
        tw_text_format(text, "position%d", node->which);
        break;
    case TW_NODE_READ:
        tw_text_format(text, "read%d", node->which);
        break;
    case TW_NODE_STAGE:
        tw_text_add(text, "shift");
        print_list(text, group->shifts[node->which].by, group->axis_count);
        break;
    case TW_NODE_REDUCE:
        tw_text_format(text, "reduce%" PRIx64 "%s", node->over, tw_ops[node->op].name);
        break;
    case TW_NODE_TOTAL:
        tw_text_format(text, "total%s(%d)", tw_ops[group->reducer].name, group->term);
        break;
    case TW_NODE_APPLY:
        tw_text_add(text, tw_ops[node->op].name);
        break;
    case TW_NODE_GATHER:
        tw_text_format(text, "gather%d", node->which);
        break;
    case TW_NODE_SCATTER:
        tw_text_format(text, "scatter%d,%s,%" PRIx64 ",%d", node->which,
                       tw_types[group->buffers[0].type].name, group->colliding, group->copies);
        break;
    case TW_NODE_WRITTEN:
        tw_text_add(text, "written");
        break;
    }
    for (int i = 0; i < 3 && node->args[i] != TW_NONE; i++)
        tw_text_format(text, "(%d)", node->args[i]);
}

void tw_group_print(const tw_group *group, tw_text *text)
{
    print_list(text, group->extents, group->axis_count);
    tw_text_format(text, " parallel=%" PRIx64 " reduced=%" PRIx64, group->parallel, group->reduced);
    if (tw_group_minds_phase(group))
        tw_text_format(text, " phase=%d", group->buffers[0].phase);
    for (int a = 0; a < group->access_count; a++) {
        const tw_access *access = &group->accesses[a];
        tw_text_format(text, " %s@%d%+" PRId64 "[",
                       tw_types[group->buffers[access->buffer].type].name, access->buffer,
                       access->offset);
        print_list(text, access->strides, group->axis_count);
        tw_text_add(text, group->buffers[access->buffer].is_on_chip ? "]on-chip" : "]");
        if (group->buffers[access->buffer].imaginary)
            tw_text_format(text, "imaginary=%" PRId64, group->buffers[access->buffer].imaginary);
    }
    for (int n = 0; n <= group->result; n++)
        print_node(group, &group->nodes[n], text);
}
