/* Matches a group against GEMM: first its formula, then its strides. */
#include "codegen/gemm.h"

#include <limits.h>

#include "base/numbers.h"

typedef struct {
    const tw_access *access;
    bool conjugated;
} operand;

/* The factors of a product, as they are met. Scalars go straight into `gemm`. */
typedef struct {
    const tw_group *group;
    tw_gemm *gemm;
    int totals, operand_count;
    operand operands[2];
} product;

static bool applies(const tw_node *node, tw_op op)
{
    return node->kind == TW_NODE_APPLY && node->op == op;
}

/* Looks through stages that do not move. */
static const tw_node *node_at(const tw_group *group, int index)
{
    const tw_node *node = &group->nodes[index];
    if (node->kind != TW_NODE_STAGE)
        return node;
    for (int axis = 0; axis < group->axis_count; axis++)
        if (group->shifts[node->which].by[axis])
            return node;
    return node_at(group, node->args[0]);
}

static bool reads_input(const tw_group *group, const tw_node *node)
{
    return node->kind == TW_NODE_READ && group->accesses[node->which].buffer != 0;
}

static bool scale(tw_gemm *gemm, tw_value factor)
{
    tw_value args[2] = {gemm->alpha, tw_value_cast(factor, gemm->type)};
    return !tw_value_apply(TW_OP_MUL, gemm->type, args, &gemm->alpha);
}

static bool negate(tw_gemm *gemm)
{
    return scale(gemm, (tw_value){.type = TW_F64, .real = -1});
}

static bool take_scalar(product *p, const tw_node *node)
{
    if (applies(node, TW_OP_CAST))
        node = node_at(p->group, node->args[0]);
    tw_gemm *gemm = p->gemm;
    if (!reads_input(p->group, node) || gemm->factor_count == TW_MAX_FACTORS)
        return false;
    const tw_access *access = &p->group->accesses[node->which];
    gemm->factors[gemm->factor_count].buffer = access->buffer;
    gemm->factors[gemm->factor_count].offset = access->offset;
    gemm->factors[gemm->factor_count++].type = node->type;
    return true;
}

static bool take_operand(product *p, const tw_node *node)
{
    bool conjugated = applies(node, TW_OP_CONJ);
    if (conjugated)
        node = node_at(p->group, node->args[0]);
    if (!reads_input(p->group, node) || p->operand_count == 2)
        return false;
    p->operands[p->operand_count++] = (operand){&p->group->accesses[node->which], conjugated};
    return true;
}

static bool take_factors(product *p, int index, bool in_sum)
{
    const tw_node *node = node_at(p->group, index);
    if (node->type != p->gemm->type)
        return false;
    if (node->kind == TW_NODE_CONSTANT)
        return scale(p->gemm, node->constant);
    if (node->kind == TW_NODE_TOTAL)
        return p->totals++ == 0 && take_factors(p, p->group->term, true);
    if (applies(node, TW_OP_NEG))
        return negate(p->gemm) && take_factors(p, node->args[0], in_sum);
    if (applies(node, TW_OP_MUL))
        return take_factors(p, node->args[0], in_sum) && take_factors(p, node->args[1], in_sum);
    return node->uses ? in_sum && take_operand(p, node) : take_scalar(p, node);
}

static bool is_output(const tw_group *group, int index)
{
    const tw_node *node = node_at(group, index);
    return node->kind == TW_NODE_READ && node->which == 0;
}

static bool match_formula(product *p)
{
    int scaled = p->group->result;
    const tw_node *top = node_at(p->group, scaled);
    bool subtracts = applies(top, TW_OP_SUB);
    if (subtracts || applies(top, TW_OP_ADD)) {
        int side = is_output(p->group, top->args[0]) || subtracts ? 0 : 1;
        if (!is_output(p->group, top->args[side]) || (subtracts && !negate(p->gemm)))
            return false;
        p->gemm->accumulates = true;
        scaled = top->args[1 - side];
    }
    return take_factors(p, scaled, false) && p->operand_count == 2;
}

/* One side of a matrix: an axis, or TW_NONE for a side of length 1. */
static int64_t extent_of(const tw_group *group, int axis)
{
    return axis == TW_NONE ? 1 : group->extents[axis];
}

static int64_t stride_of(const tw_access *access, int axis)
{
    return axis == TW_NONE ? 0 : access->strides[axis];
}

/* The leading dimension if BLAS can take `fast` as the contiguous side, or else 0. */
static int64_t leading_of(const tw_group *group, const tw_access *access, int fast, int slow)
{
    int64_t length = extent_of(group, fast), count = extent_of(group, slow);
    int64_t leading = count == 1 ? length : stride_of(access, slow);
    bool fits = (length == 1 || stride_of(access, fast) == 1) && leading >= length &&
                tw_max(leading, count) <= INT_MAX;
    return fits ? leading : 0;
}

static bool lay_out(const tw_group *group, operand source, int rows, int columns, tw_matrix *matrix)
{
    int64_t leading = leading_of(group, source.access, rows, columns);
    *matrix =
        (tw_matrix){.buffer = source.access->buffer,
                    .offset = source.access->offset,
                    .leading = leading ? leading : leading_of(group, source.access, columns, rows),
                    .transposed = !leading,
                    .conjugated = source.conjugated};
    return matrix->leading != 0 && !group->buffers[source.access->buffer].imaginary;
}

/* Tries the axes `m` and `n` as the sides of c, and leaves the other parallel axes to the loops. */
static bool match_strides(const tw_group *group, operand a, operand b, int m, int n, tw_gemm *gemm)
{
    int k = __builtin_ctzll(group->reduced);
    operand c = {&group->accesses[0], false};
    if (stride_of(b.access, m) || stride_of(a.access, n) || (m == n && m != TW_NONE) ||
        !lay_out(group, c, m, n, &gemm->c) || gemm->c.transposed ||
        !lay_out(group, a, m, k, &gemm->a) || !lay_out(group, b, k, n, &gemm->b))
        return false;
    gemm->m = extent_of(group, m);
    gemm->n = extent_of(group, n);
    gemm->k = extent_of(group, k);
    gemm->loop_count = 0;
    TW_EACH_AXIS (axis, group->parallel) {
        if ((int)axis == m || (int)axis == n)
            continue;
        int loop = gemm->loop_count++;
        gemm->loops[loop] = group->extents[axis];
        gemm->a.steps[loop] = a.access->strides[axis];
        gemm->b.steps[loop] = b.access->strides[axis];
        gemm->c.steps[loop] = c.access->strides[axis];
    }
    return true;
}

bool tw_gemm_match(const tw_group *group, tw_gemm *gemm)
{
    tw_type type = group->buffers[0].type;
    if (group->term == TW_NONE || group->reducer != TW_OP_ADD || tw_type_is_integer(type) ||
        __builtin_popcountll(group->reduced) != 1)
        return false;
    tw_gemm trial = {.type = type, .alpha = {.type = type, .real = 1}};
    product p = {.group = group, .gemm = &trial};
    if (!match_formula(&p))
        return false;

    int sides[TW_MAX_AXES + 1] = {TW_NONE}, side_count = 1;
    TW_EACH_AXIS (axis, group->parallel)
        sides[side_count++] = (int)axis;
    int64_t largest = 0;
    for (int choice = 0; choice < 2 * side_count * side_count; choice++) {
        int first = choice % 2, m = sides[choice / 2 % side_count],
            n = sides[choice / 2 / side_count];
        int64_t size = m == n ? 1 : extent_of(group, m) * extent_of(group, n);
        if (size > largest &&
            match_strides(group, p.operands[first], p.operands[1 - first], m, n, &trial)) {
            largest = size;
            *gemm = trial;
        }
    }
    return largest > 0;
}
