/* CUDA C++. What is spelt as in C is left to that dialect. */
#include "codegen/gpu/roots.h"
#include "codegen/ir/dialect.h"

extern const char tw_prelude_cuda[], tw_prelude_cuda_complex[], tw_prelude_cuda_pairs[];

static const char *const spellings[TW_IR_OP_COUNT] = {
    [TW_IR_THREAD] = "tw_thread()",
    [TW_IR_BLOCK] = "tw_block()",
    [TW_IR_CELL] = "($T)tw_load$s<1>($A).at[0]",
    [TW_IR_TIMES] = "($T)$0 * $1",
    [TW_IR_DIVIDE] = "tw_unsigned($0) / $1",
    [TW_IR_REMAINDER] = "tw_unsigned($0) % $1",
    [TW_IR_GREATEST] = "($T)$0",
    [TW_IR_ANY] = "($T)$0",
    [TW_IR_CONSTANT] = "$C",
    [TW_IR_POSITIONS] = "$0",
    [TW_IR_TRUTH] = "$0 != 0",
    [TW_IR_BROADCAST] = "tw_load$s<1>($A).at[0]",
    [TW_IR_GATHER] = "tw_load$s<1>($A + $1).at[0]",
    [TW_IR_CONVERT] = "($T)$0",
    [TW_IR_EACH] = "$F$f($0)",
    [TW_IR_EACH_COMPLEX] = "tw_c$F($0, $1).at[$N]",
    [TW_IR_FMA] = "fma$f($0, $1, $2)",
    [TW_IR_FNMA] = "fma$f(-$0, $1, $2)",
    [TW_IR_SELECT] = "$0 ? $1 : $2",
    [TW_IR_EXCHANGE] = "tw_exchange($0, $N)",
    [TW_IR_PACK] = "tw_load$s<$W>($A)",
    [TW_IR_UNPACK] = "$0.at[$N]",
    [TW_IR_SCATTER] = "if ($2 != TW_NOWHERE) tw_store$s<1>($A + $2, {{$1}});",
    [TW_IR_SCATTER_ADD] = "if ($2 != TW_NOWHERE) tw_add_atomically($A + $2, $1);",
    [TW_IR_PREFETCH] = "tw_prefetch($A);",
    [TW_IR_COPY] = "tw_copy<$W>($A, $S + $1 + $2);",
    [TW_IR_COMMIT] = "tw_commit();",
    [TW_IR_WAIT] = "tw_wait<$N>();",
    [TW_IR_BARRIER] = "tw_barrier();",
    [TW_IR_MMA] = "tw_mma<$N>($0, $1, $2, $3, {$V});",
    [TW_IR_CALL] = "tw_step$N($V);",
    [TW_IR_LOOP] = "for ($E $2 = $0; $2 < $1; $2++) {",
};

static const char *const operators[TW_OP_COUNT] = {
    [TW_OP_NEG] = "tw_negate($0)",
    [TW_OP_ADD] = "tw_add($0, $1)",
    [TW_OP_SUB] = "tw_sub($0, $1)",
    [TW_OP_MUL] = "tw_mul($0, $1)",
    [TW_OP_ABS] = "tw_abs($0)",
    [TW_OP_MIN] = "tw_min($0, $1)",
    [TW_OP_MAX] = "tw_max($0, $1)",
    [TW_OP_SHIFT_LEFT] = "($T)((u64)$0 << $1)",
    [TW_OP_FLOOR] = "floor$f($0)",
    [TW_OP_CEIL] = "ceil$f($0)",
    [TW_OP_ROUND] = "rint$f($0)",
    [TW_OP_SQRT] = "sqrt$f($0)",
    [TW_OP_POPCOUNT] = "($T)__popcll($0)",
};

static const char *spell_store(const tw_ir *ir, const tw_ir_node *node)
{
    if (ir->pointers[node->pointer].streams)
        return node->width ? "tw_stream<$W>($A, {{$V}});" : "tw_stream<1>($A, {{$1}});";
    return node->width ? "tw_store$s<$W>($A, {{$V}});" : "tw_store$s<1>($A, {{$1}});";
}

static bool is_paired(const tw_ir_node *node)
{
    return (node->code == TW_IR_PACK || node->code == TW_IR_STORE) && node->args[2] != TW_NONE;
}

static const char *spell_paired(const tw_ir *ir, const tw_ir_node *node)
{
    static const char *const stores[2][2] = {{"tw_store_pair<false, $W>($A, $2 - $0, {{$V}});",
                                              "tw_store_pair<false, $W>($A, $2 - $0, {{$V}}, $3);"},
                                             {"tw_store_pair<true, $W>($A, $2 - $0, {{$V}});",
                                              "tw_store_pair<true, $W>($A, $2 - $0, {{$V}}, $3);"}};
    if (node->code == TW_IR_PACK)
        return "tw_load_pair<$W>($A, $2 - $0)";
    return stores[ir->pointers[node->pointer].streams][node->args[TW_IR_GUARD] != TW_NONE];
}

static const char *spell(const tw_ir *ir, const tw_ir_node *node)
{
    bool is_guarded = node->args[TW_IR_GUARD] != TW_NONE;
    if (node->code == TW_IR_THREAD && node->args[0] != TW_NONE)
        return "tw_thread_anew($N)";
    if (node->code == TW_IR_POSITIONS && node->list && node->list[0])
        return "($T)$0 + $L";
    if (is_paired(node))
        return spell_paired(ir, node);
    if (node->code == TW_IR_STORE)
        return spell_store(ir, node);
    if (node->code == TW_IR_BROADCAST && is_guarded)
        return "$3 ? tw_load$s<1>($A).at[0] : 0";
    if (node->code == TW_IR_COPY && is_guarded)
        return "tw_copy<$W>($A, $S + $1 + $2, $3);";
    if (node->code == TW_IR_PACK && is_guarded)
        return "$3 ? tw_load$s<$W>($A) : tw_pack<$E, $W>{}";
    if (node->code == TW_IR_EACH && node->op == TW_OP_ERFC && node->type == TW_F64)
        return "tw_erfc($0)";
    if (node->code == TW_IR_EACH && node->op == TW_OP_RSQRT && node->number == TW_NORMAL_ROOT)
        return "tw_rsqrt_of_normal($0)";
    if (node->code == TW_IR_EACH && node->op == TW_OP_RCP)
        return "tw_rcp($0)";
    if (node->code == TW_IR_EACH && node->args[1] != TW_NONE)
        return "$F$f($0, $1)";
    if (node->code == TW_IR_EACH_COMPLEX && node->args[2] != TW_NONE)
        return "tw_c$F($0, $1, $2, $3).at[$N]";
    if (node->code == TW_IR_APPLY && node->op == TW_OP_BIT_NOT && node->form == TW_IR_CONDITION)
        return "!$0";
    if (node->code == TW_IR_LOOP && node->number)
        return "TW_ROLLED for ($E $2 = $0; $2 < $1; $2++) {";
    const char *own = node->code == TW_IR_APPLY ? operators[node->op] : spellings[node->code];
    return own ? own : tw_dialect_c.spell(ir, node);
}

static bool is_complex(const tw_ir_node *node)
{
    return node->code == TW_IR_EACH_COMPLEX;
}

static bool has_any(tw_ir *const *functions, int count, bool (*test)(const tw_ir_node *node))
{
    bool has = false;
    for (int f = 0; f < count; f++) {
        for (int n = 0; n < functions[f]->node_count; n++)
            has |= test(functions[f]->nodes[n]);
        has |= has_any(functions[f]->callees, functions[f]->callee_count, test);
    }
    return has;
}

static void open_file(tw_ir *const *functions, const tw_launch *launch, const tw_target *target,
                      tw_text *text)
{
    tw_text_format(text, "/* Generated by Tilewright. Compile with -arch=%s */\n%s", target->name,
                   tw_prelude_cuda);
    int count = launch->phase_count;
    tw_text_add(text, has_any(functions, count, is_complex) ? tw_prelude_cuda_complex : "");
    tw_text_add(text, has_any(functions, count, is_paired) ? tw_prelude_cuda_pairs : "");
}

/* What one step of a fused kernel writes, another may read, so those pointers promise nothing. */
static void open_body(const tw_ir *ir, int parameter_count, bool is_callee, tw_text *text)
{
    bool says_written = false;
    for (int p = 0; p < parameter_count; p++)
        says_written |= ir->pointers[p].is_written;
    for (int p = 0; p < parameter_count; p++) {
        bool is_written = says_written ? ir->pointers[p].is_written : p == 0;
        bool is_alone = !is_callee && !ir->pointers[p].is_written;
        tw_text_format(text, "%s%s%s *%sp%d", p ? ", " : "", is_written ? "" : "const ",
                       tw_types[ir->pointers[p].type].name, is_alone ? "__restrict__ " : "", p);
    }
    tw_text_add(text, ")\n{\n");
    for (int p = parameter_count; p < ir->pointer_count; p++) {
        const char *type = tw_types[ir->pointers[p].type].name;
        tw_text_format(text, "  %s *p%d = (%s *)(tw_shared() + %zu);\n", type, p, type,
                       ir->pointers[p].scratch_offset);
    }
}

static void open_function(const tw_ir *ir, const tw_phase *phase, tw_text *text)
{
    /* Left to choose the second number, the compiler may spill a little to fit one more block. */
    if (ir->resident)
        tw_text_format(text, "\nTW_KERNEL(%d, %d) %s(", ir->threads, ir->resident, phase->symbol);
    else
        tw_text_format(text, "\nTW_KERNEL(%d) %s(", ir->threads, phase->symbol);
    open_body(ir, phase->buffer_count, false, text);
}

static void open_callee(const tw_ir *ir, const tw_ir_node *call, tw_text *text)
{
    tw_text_format(text, "\nTW_INLINE void tw_step%d(", (int)call->number);
    open_body(ir, call->count, true, text);
}

const tw_dialect tw_dialect_cuda = {spell, open_file, open_function, open_callee};
