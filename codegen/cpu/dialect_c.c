/* C with vector extensions. */
#include "codegen/anatomy.h"
#include "codegen/ir/dialect.h"

extern const char tw_prelude_common[], tw_prelude_vector[], tw_prelude_maths_library[],
    tw_prelude_maths[], tw_prelude_maths_own[], tw_prelude_lanes[], tw_prelude_join[],
    tw_prelude_bits[];

static const char *const spellings[TW_IR_OP_COUNT] = {
    [TW_IR_LINEAR] = "$+",
    [TW_IR_FIRST_TASK] = "first",
    [TW_IR_LAST_TASK] = "last",
    [TW_IR_FRESH] = "fresh",
    [TW_IR_SIZE] = "sizes[$N]",
    [TW_IR_PHASE] = "(i64)((u64)p$N % 64)",
    [TW_IR_CELL] = "(i64)*($A)",
    [TW_IR_TIMES] = "$0 * $1",
    [TW_IR_DIVIDE] = "(i64)((u64)$0 / (u64)$1)",
    [TW_IR_REMAINDER] = "(i64)((u64)$0 % (u64)$1)",
    [TW_IR_LEAST] = "$0 < $1 ? $0 : $1",
    [TW_IR_LESS] = "$0 < $1",
    [TW_IR_EQUAL] = "$0 == $1",
    [TW_IR_GREATEST] = "TW_GREATEST($0, $M)",
    [TW_IR_ANY] = "(TW_BITS($0) & $M) != 0",
    [TW_IR_LANE] = "(i64)$0[__builtin_ctz($M)]",
    [TW_IR_LOW] = "(i32)$0",
    [TW_IR_EITHER] = "$0 ? $1 : $2",
    [TW_IR_GET] = "$0",
    [TW_IR_CONSTANT] = "$T_all($C)",
    [TW_IR_POSITIONS] = "($E)$0 + ($T){$L}",
    [TW_IR_TRUTH] = "$T_all($0)",
    [TW_IR_BROADCAST] = "$T_all(*($A))",
    [TW_IR_LOAD] = "$T_load($A, $M)",
    [TW_IR_HALF] = "$T_halves($A)",
    [TW_IR_NEARBY] = "TW_NEARBY($T, $A, $1, $2, $M, $L)",
    [TW_IR_GATHER] = "TW_GATHER($T, $A, $1, $M)",
    [TW_IR_SHUFFLE] = "TW_SHUFFLE($T, $0, $1, $L)",
    [TW_IR_PERMUTE] = "$T_permute($0, ($T_test)$1)",
    [TW_IR_HOLD] = "$T_hold($0)",
    [TW_IR_CONVERT] = "__builtin_convertvector($0, $T)",
    [TW_IR_EACH] = "$T_unary($F$f, tw_vector_$F$f, $T_tame($0, $M))",
    [TW_IR_EACH_COMPLEX] = "$T_complex(c$F, $0, $1, $N, $M)",
    [TW_IR_FMA] = "$T_fma($0, $1, $2)",
    [TW_IR_FNMA] = "$T_fnma($0, $1, $2)",
    [TW_IR_SELECT] = "$T_select($0, $1, $2)",
    [TW_IR_VARIABLE] = "$0",
    [TW_IR_SET] = "$0 = $1;",
    [TW_IR_STORE] = "$T_store($A, $1, $M);",
    [TW_IR_STREAM] = "$T_stream($A, $1, $M, $G);",
    [TW_IR_STREAM_COPY] = "tw_stream_copy($A, $S + $1, $2 * sizeof($E));",
    [TW_IR_JOIN] = "tw_join($A, (tw_line)$1, __builtin_popcount($M) * sizeof($E), $S, $G, $2);",
    [TW_IR_JOIN_START] = "tw_join_start($S, $G);",
    [TW_IR_JOIN_END] = "tw_join_end($S, $G);",
    [TW_IR_SCATTER] = "TW_SCATTER($A, $2, =, $1, $M, $M);",
    [TW_IR_SCATTER_ADD] = "TW_SCATTER($A, $2, +=, $1, $M, $M);",
    [TW_IR_FENCE] = "tw_fence();",
    [TW_IR_PREFETCH] = "__builtin_prefetch($A, 1, 3);",
    [TW_IR_PREFETCH_FAR] = "__builtin_prefetch($A, 0, 2);",
    [TW_IR_LOOP] = "for (i64 $2 = $0; $2 < $1; $2++) {",
    [TW_IR_IF] = "if ($0) {",
};

static const char *const operators[TW_OP_COUNT] = {
    [TW_OP_NEG] = "-$0",
    [TW_OP_ADD] = "$0 + $1",
    [TW_OP_SUB] = "$0 - $1",
    [TW_OP_MUL] = "$0 * $1",
    [TW_OP_DIV] = "$0 / $1",
    [TW_OP_LT] = "($T)($0 < $1)",
    [TW_OP_LE] = "($T)($0 <= $1)",
    [TW_OP_GT] = "($T)($0 > $1)",
    [TW_OP_GE] = "($T)($0 >= $1)",
    [TW_OP_EQ] = "($T)($0 == $1)",
    [TW_OP_NE] = "($T)($0 != $1)",
    [TW_OP_BIT_AND] = "$0 & $1",
    [TW_OP_BIT_OR] = "$0 | $1",
    [TW_OP_BIT_NOT] = "~$0",
    [TW_OP_SHIFT_LEFT] = "$0 << $1",
    [TW_OP_SHIFT_RIGHT] = "$0 >> $1",
    [TW_OP_XOR] = "$0 ^ $1",
    [TW_OP_POPCOUNT] = "$T_popcount($0)",
    [TW_OP_ABS] = "$T_abs($0)",
    [TW_OP_MIN] = "$T_min($0, $1)",
    [TW_OP_MAX] = "$T_max($0, $1)",
    [TW_OP_FLOOR] = "$T_floor($0)",
    [TW_OP_CEIL] = "$T_ceil($0)",
    [TW_OP_ROUND] = "$T_round($0)",
    [TW_OP_SQRT] = "$T_sqrt($0)",
};

static const char *const vector_comparisons[TW_OP_COUNT] = {
    [TW_OP_LT] = "$T_less($0, $1)",  [TW_OP_LE] = "$T_at_most($0, $1)",
    [TW_OP_GT] = "$T_less($1, $0)",  [TW_OP_GE] = "$T_at_most($1, $0)",
    [TW_OP_EQ] = "$T_equal($0, $1)", [TW_OP_NE] = "~$T_equal($0, $1)",
};

static bool is_remainder(const tw_ir_node *node)
{
    return node->code == TW_IR_EACH && node->op == TW_OP_MOD;
}

static bool calls_library(const tw_ir_node *node)
{
    return node->code == TW_IR_EACH && node->op != TW_OP_EXP && node->op != TW_OP_RSQRT;
}

/* Of the functions that some instruction sets have inline, and others leave to the library. */
static const char *const fronted[TW_OP_COUNT] = {
    [TW_OP_LOG] = "$T_unary_log($F$f, tw_vector_$F$f, $T_tame($0, $M))",
    [TW_OP_SIN] = "$T_unary_wave($F$f, tw_vector_$F$f, $T_tame($0, $M), 0)",
    [TW_OP_COS] = "$T_unary_wave($F$f, tw_vector_$F$f, $T_tame($0, $M), 1)",
};

/* Whether a shuffle takes consecutive lanes of words, as one instruction can without a table. */
static bool is_slide(const tw_ir *ir, const tw_ir_node *node)
{
    bool slides = node->code == TW_IR_SHUFFLE && tw_types[node->type].size >= 4;
    for (int l = 1; slides && l < ir->lanes; l++)
        slides = node->list[l] == node->list[0] + l;
    return slides && node->list[0] < ir->lanes;
}

static const char *spell(const tw_ir *ir, const tw_ir_node *node)
{
    bool is_whole = node->mask == (1U << ir->lanes) - 1;
    if (node->code == TW_IR_LOAD && is_whole)
        return node->users > 1 ? "$T_hold(*(const $T_anywhere *)($A))"
                               : "*(const $T_anywhere *)($A)";
    if (node->code == TW_IR_HALF && node->args[1] != TW_NONE)
        return "$T_upper_half($1, $A)";
    if (node->code == TW_IR_STORE && is_whole)
        return "*($T_anywhere *)($A) = $1;";
    if (node->code == TW_IR_SCATTER && node->args[TW_IR_GUARD] != TW_NONE)
        return "TW_SCATTER($A, $2, =, $1, $M, TW_BITS($3));";
    if (node->code == TW_IR_SCATTER_ADD && node->args[TW_IR_GUARD] != TW_NONE)
        return "TW_SCATTER($A, $2, +=, $1, $M, TW_BITS($3));";
    if (is_slide(ir, node))
        return "TW_SLIDE($T, $0, $1, $L)";
    if (node->code == TW_IR_SHUFFLE && node->args[0] == node->args[1] &&
        ir->lanes * tw_types[node->type].size == TW_LINE_BYTES)
        return "$T_permute($0, ($T_test){$L})"; /* which, unlike a shuffle, keeps its source */
    if (is_remainder(node))
        return "TW_REMAINDER($0, $1, $M)";
    if (node->code == TW_IR_EACH && !calls_library(node))
        return node->number == 3 ? "$T_$F_cubed($0)" : "$T_$F($0)";
    if (node->code == TW_IR_EACH && fronted[node->op])
        return fronted[node->op];
    if (node->code == TW_IR_EACH && node->args[1] != TW_NONE)
        return "$T_binary($F$f, tw_vector_$F$f, $T_tame($0, $M), $T_tame($1, $M))";
    if (node->code == TW_IR_EACH_COMPLEX && node->args[2] != TW_NONE)
        return "$T_complex_power($0, $1, $2, $3, $N, $M)";
    if (node->code == TW_IR_APPLY && !ir->threads && vector_comparisons[node->op])
        return vector_comparisons[node->op];
    return node->code == TW_IR_APPLY ? operators[node->op] : spellings[node->code];
}

static void open_function(const tw_ir *ir, const tw_phase *phase, tw_text *text)
{
    tw_text_format(text,
                   "\nvoid %s(void *const *buffers, const i64 *sizes, char *scratch, "
                   "i64 first, i64 last, i64 fresh)\n{\n",
                   phase->symbol);
    for (int p = 0; p < ir->pointer_count; p++) {
        const tw_ir_pointer *pointer = &ir->pointers[p];
        const char *type = tw_types[pointer->type].name;
        if (pointer->buffer != TW_NONE)
            tw_text_format(text, "  %s *p%d = buffers[%d];\n", type, p, pointer->buffer);
        else
            tw_text_format(text, "  %s *p%d = (%s *)(scratch + %zu);\n", type, p, type,
                           pointer->scratch_offset);
    }
}

typedef struct {
    bool vector[TW_TYPE_COUNT][TW_MAX_LANES + 1], maths[TW_TYPE_COUNT][TW_MAX_LANES + 1];
    bool bits[TW_MAX_LANES + 1];
    bool own[TW_TYPE_COUNT][TW_MAX_LANES + 1];
    bool lanes, library, function[TW_TYPE_COUNT][TW_OP_COUNT];
} preludes;

static bool is_first(bool *seen)
{
    bool first = !*seen;
    *seen = true;
    return first;
}

static void add_for_type(const char *prelude, tw_type type, int lanes, tw_text *text)
{
    const tw_type_info *info = &tw_types[type];
    tw_text_format(text,
                   "\n#define E %s\n#define V %sx%d\n#define SIZE %d\n#define LANES %d\n"
                   "#define IS_FLOAT %d\n%s",
                   info->name, info->name, lanes, info->size, lanes, info->kind == TW_KIND_REAL,
                   prelude);
}

/* Adds what the node needs and the file lacks. */
static void add_preludes(const tw_ir_node *node, int lanes, preludes *printed, tw_text *text)
{
    bool goes_by_lanes = node->code == TW_IR_GREATEST || node->code == TW_IR_GATHER ||
                         node->code == TW_IR_ANY || node->code == TW_IR_NEARBY ||
                         node->code == TW_IR_SCATTER || node->code == TW_IR_SCATTER_ADD ||
                         is_remainder(node);
    if (goes_by_lanes && is_first(&printed->lanes))
        tw_text_format(text, "\n%s", tw_prelude_lanes);
    if (node->code == TW_IR_JOIN_START)
        tw_text_format(text, "\n%s", tw_prelude_join);
    if (!node->is_placed || node->form == TW_IR_SCALAR || node->code > TW_IR_STREAM)
        return;
    if (is_first(&printed->vector[node->type][lanes]))
        add_for_type(tw_prelude_vector, node->type, lanes, text);
    if (node->code == TW_IR_APPLY && node->op == TW_OP_POPCOUNT && is_first(&printed->bits[lanes]))
        add_for_type(tw_prelude_bits, node->type, lanes, text);
    if ((node->code != TW_IR_EACH && node->code != TW_IR_EACH_COMPLEX) || is_remainder(node))
        return;
    if (is_first(&printed->own[node->type][lanes]))
        add_for_type(tw_prelude_maths_own, node->type, lanes, text);
    if (node->code == TW_IR_EACH && !calls_library(node))
        return;
    if (is_first(&printed->library))
        tw_text_format(text, "\n%s", tw_prelude_maths_library);
    if (is_first(&printed->maths[node->type][lanes]))
        add_for_type(tw_prelude_maths, node->type, lanes, text);
    if (calls_library(node) && is_first(&printed->function[node->type][node->op]))
        tw_text_format(text, "TW_%s(%s, %s%s)\n", node->args[1] == TW_NONE ? "UNARY" : "BINARY",
                       tw_types[node->type].name, tw_library_name(node->op),
                       node->type == TW_F32 ? "f" : "");
}

static void open_file(tw_ir *const *functions, const tw_launch *launch, const tw_target *target,
                      tw_text *text)
{
    tw_text_format(text,
                   "/* Generated by Tilewright for %s. Compile with -ffp-contract=off -fwrapv",
                   target->name);
    for (const char *const *flag = target->flags; *flag; flag++)
        tw_text_format(text, " %s", *flag);
    tw_text_format(text, " */\n#define TW_HAS_ADDERS %d\n%s", target->has_adders,
                   tw_prelude_common);
    preludes printed = {0};
    for (int f = 0; f < launch->phase_count; f++)
        for (int n = 0; n < functions[f]->node_count; n++)
            add_preludes(functions[f]->nodes[n], functions[f]->lanes, &printed, text);
}

const tw_dialect tw_dialect_c = {spell, open_file, open_function, NULL};
