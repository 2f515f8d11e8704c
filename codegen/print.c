/* One walk over the IR. What each node looks like is a template in a table. */
#include "codegen/print.h"

#include <inttypes.h>
#include <string.h>

#include "codegen/anatomy.h"

extern const char tw_prelude_common[], tw_prelude_vector[];

/* In a template: $0 to $3 are operands; $T is the vector type and $E its element; $A is an address
 * and $S a source pointer; $N, $M, $G and $L are the number, mask, alignment and list; $C is a
 * constant, $+ a linear form, and $F the C library's function. */
static const char *const spellings[TW_IR_OP_COUNT] = {
    [TW_IR_LINEAR] = "$+",
    [TW_IR_FIRST_TASK] = "first",
    [TW_IR_LAST_TASK] = "last",
    [TW_IR_FRESH] = "fresh",
    [TW_IR_SIZE] = "sizes[$N]",
    [TW_IR_PHASE] = "(i64)((u64)p$N % 64)",
    [TW_IR_TIMES] = "$0 * $1",
    [TW_IR_DIVIDE] = "(i64)((u64)$0 / (u64)$1)",
    [TW_IR_REMAINDER] = "(i64)((u64)$0 % (u64)$1)",
    [TW_IR_LEAST] = "$0 < $1 ? $0 : $1",
    [TW_IR_LESS] = "$0 < $1",
    [TW_IR_EQUAL] = "$0 == $1",
    [TW_IR_GET] = "$0",
    [TW_IR_CONSTANT] = "$T_all($C)",
    [TW_IR_POSITIONS] = "$0 + ($T){$L}",
    [TW_IR_BROADCAST] = "$T_all(*($A))",
    [TW_IR_LOAD] = "$T_load($A, $M)",
    [TW_IR_SHUFFLE] = "TW_SHUFFLE($T, $0, $1, $L)",
    [TW_IR_CONVERT] = "__builtin_convertvector($0, $T)",
    [TW_IR_EACH] = "$T_each($F, $0, $M)",
    [TW_IR_EACH_COMPLEX] = "$T_each_complex($F, $0, $1, $N, $M)",
    [TW_IR_FMA] = "$T_fma($0, $1, $2)",
    [TW_IR_FNMA] = "$T_fnma($0, $1, $2)",
    [TW_IR_SELECT] = "$T_select($0, $1, $2)",
    [TW_IR_VARIABLE] = "$0",
    [TW_IR_SET] = "$0 = $1;",
    [TW_IR_STORE] = "$T_store($A, $1, $M);",
    [TW_IR_STREAM] = "$T_stream($A, $1, $M, $G);",
    [TW_IR_STREAM_COPY] = "tw_stream_copy($A, $S + $1, $2 * sizeof($E));",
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
    [TW_OP_ABS] = "$T_abs($0)",
    [TW_OP_MIN] = "$T_min($0, $1)",
    [TW_OP_MAX] = "$T_max($0, $1)",
    [TW_OP_FLOOR] = "$T_floor($0)",
    [TW_OP_CEIL] = "$T_ceil($0)",
    [TW_OP_ROUND] = "$T_round($0)",
    [TW_OP_SQRT] = "$T_sqrt($0)",
};

static const char *spelling(const tw_ir *ir, const tw_ir_node *node)
{
    bool is_whole = node->mask == (1U << ir->lanes) - 1;
    if (node->code == TW_IR_LOAD && is_whole)
        return "*(const $T_anywhere *)($A)";
    if (node->code == TW_IR_STORE && is_whole)
        return "*($T_anywhere *)($A) = $1;";
    if (node->code == TW_IR_EACH && node->args[1] != TW_NONE)
        return "$T_each_pair($F, $0, $1, $M)";
    if (node->code == TW_IR_EACH_COMPLEX && node->args[2] != TW_NONE)
        return "$T_each_complex_pair($F, $0, $1, $2, $3, $N, $M)";
    return node->code == TW_IR_APPLY ? operators[node->op] : spellings[node->code];
}

/* Formatting through printf would take most of a warm start. */
static void print_integer(tw_text *text, int64_t value)
{
    char digits[24], *at = digits + sizeof digits;
    uint64_t rest = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
    do
        *--at = (char)('0' + rest % 10);
    while (rest /= 10);
    if (value < 0)
        *--at = '-';
    tw_text_append(text, at, (size_t)(digits + sizeof digits - at));
}

static void print_operand(const tw_ir *ir, tw_id id, tw_text *text)
{
    int64_t value = id;
    if (!tw_ir_is_int(ir, id, &value)) {
        tw_text_append(text, "v", 1);
        value = id;
    }
    print_integer(text, value);
}

static void print_type(const tw_ir *ir, const tw_ir_node *node, tw_text *text)
{
    tw_text_add(text, tw_types[node->type].name);
    if (node->form == TW_IR_SCALAR)
        return;
    tw_text_append(text, "x", 1);
    print_integer(text, ir->lanes);
    if (node->form == TW_IR_CONDITION)
        tw_text_add(text, "_test");
}

static void print_linear(const tw_ir *ir, const tw_ir_node *node, tw_text *text)
{
    for (int i = 0; i < node->count; i++) {
        tw_text_add(text, i ? " + " : "");
        print_operand(ir, node->terms[i].atom, text);
        if (node->terms[i].factor != 1) {
            tw_text_add(text, " * ");
            print_integer(text, node->terms[i].factor);
        }
    }
    if (node->number) {
        tw_text_add(text, " + ");
        print_integer(text, node->number);
    }
}

static void print_constant(const tw_ir_node *node, tw_text *text)
{
    if (tw_type_is_integer(node->type)) {
        tw_text_format(text, "(%s)0x%" PRIx64 "ull", tw_types[node->type].name,
                       (uint64_t)node->number);
        return;
    }
    /* As bits, since the host's locale may change what printf makes of a float. */
    uint64_t bits;
    memcpy(&bits, &node->real, sizeof bits);
    tw_text_format(text, "(%s)tw_real(0x%" PRIx64 "ull)", tw_types[node->type].name, bits);
}

static void print_library_name(const tw_ir_node *node, tw_text *text)
{
    const char *name = node->op == TW_OP_ABS   ? "hypot"
                       : node->op == TW_OP_POW ? "pow"
                                               : tw_ops[node->op].name;
    tw_text_format(text, "%s%s%s", node->code == TW_IR_EACH_COMPLEX ? "c" : "", name,
                   node->type == TW_F32 ? "f" : "");
}

static void declare_library_function(const tw_ir_node *node, tw_text *text)
{
    bool is_complex = node->code == TW_IR_EACH_COMPLEX,
         is_binary = node->args[1 + is_complex] != TW_NONE;
    const char *prefix = is_complex ? "_Complex " : "",
               *type = node->type == TW_F32 ? "float" : "double";
    tw_text_format(text, "%s%s ", prefix, type);
    print_library_name(node, text);
    tw_text_format(text, "(%s%s%s%s%s);\n", prefix, type, is_binary ? ", " : "",
                   is_binary ? prefix : "", is_binary ? type : "");
}

static void print_address(const tw_ir *ir, const tw_ir_node *node, tw_text *text)
{
    tw_text_append(text, "p", 1);
    print_integer(text, node->pointer);
    tw_text_add(text, " + (");
    print_operand(ir, node->args[0], text);
    tw_text_add(text, " + ");
    print_integer(text, node->number);
    tw_text_append(text, ")", 1);
}

static void print_field(const tw_ir *ir, const tw_ir_node *node, char field, tw_text *text)
{
    if (field >= '0' && field <= '3')
        print_operand(ir, node->args[field - '0'], text);
    else if (field == 'T')
        print_type(ir, node, text);
    else if (field == 'E')
        tw_text_add(text, tw_types[node->type].name);
    else if (field == 'A')
        print_address(ir, node, text);
    else if (field == 'S')
        tw_text_format(text, "p%d", node->source);
    else if (field == 'C')
        print_constant(node, text);
    else if (field == '+')
        print_linear(ir, node, text);
    else if (field == 'F')
        print_library_name(node, text);
    else if (field != 'L')
        print_integer(text, field == 'N'   ? node->number
                            : field == 'M' ? (int64_t)node->mask
                                           : node->alignment);
    for (int i = 0; field == 'L' && i < node->count; i++) {
        tw_text_append(text, ",", i > 0);
        print_integer(text, node->list[i]);
    }
}

static void print_template(const tw_ir *ir, const tw_ir_node *node, tw_text *text)
{
    for (const char *at = spelling(ir, node); *at;) {
        size_t plain = strcspn(at, "$");
        tw_text_append(text, at, plain);
        at += plain;
        if (*at) {
            print_field(ir, node, at[1], text);
            at += 2;
        }
    }
}

static void indent(int depth, tw_text *text)
{
    static const char spaces[] = "                                                            ";
    tw_text_append(text, spaces,
                   depth < (int)sizeof spaces / 2 ? 2 * (size_t)depth : sizeof spaces - 1);
}

static void print_block(const tw_ir *ir, int block, int depth, tw_text *text)
{
    for (tw_id id = ir->blocks[block].first; id != TW_NONE; id = ir->nodes[id]->next) {
        const tw_ir_node *node = ir->nodes[id];
        int64_t known;
        if (tw_ir_is_int(ir, id, &known) ||
            (node->body != TW_NONE && ir->blocks[node->body].first == TW_NONE))
            continue;
        if (node->code == TW_IR_IF && tw_ir_is_int(ir, node->args[0], &known)) {
            print_block(ir, node->body, depth, text);
            continue;
        }
        indent(depth, text);
        bool declares = node->code <= TW_IR_VARIABLE;
        if (declares) {
            print_type(ir, node, text);
            tw_text_append(text, " ", 1);
            print_operand(ir, id, text);
            tw_text_add(text, " = ");
        }
        print_template(ir, node, text);
        tw_text_add(text, declares ? ";\n" : "\n");
        if (node->body != TW_NONE) {
            print_block(ir, node->body, depth + 1, text);
            indent(depth, text);
            tw_text_add(text, "}\n");
        }
    }
}

void tw_print_function(const tw_ir *ir, const char *name, tw_text *text)
{
    bool declared[2][2][TW_OP_COUNT] = {{{false}}};
    for (int n = 0; n < ir->node_count; n++) {
        const tw_ir_node *node = ir->nodes[n];
        bool *done = &declared[node->code == TW_IR_EACH][node->type == TW_F32][node->op];
        if ((node->code == TW_IR_EACH || node->code == TW_IR_EACH_COMPLEX) && !*done) {
            declare_library_function(node, text);
            *done = true;
        }
    }
    tw_text_format(text,
                   "\nvoid %s(void *const *buffers, const i64 *sizes, char *scratch, "
                   "i64 first, i64 last, i64 fresh)\n{\n",
                   name);
    for (int p = 0; p < ir->pointer_count; p++) {
        const tw_ir_pointer *pointer = &ir->pointers[p];
        const char *type = tw_types[pointer->type].name;
        if (pointer->buffer != TW_NONE)
            tw_text_format(text, "  %s *p%d = buffers[%d];\n", type, p, pointer->buffer);
        else
            tw_text_format(text, "  %s *p%d = (%s *)(scratch + %zu);\n", type, p, type,
                           pointer->scratch_offset);
    }
    print_block(ir, 0, 1, text);
    tw_text_add(text, "}\n");
}

void tw_print_preludes(tw_ir *const *functions, int count, const tw_target *target, tw_text *text)
{
    tw_text_format(text,
                   "/* Generated by Tilewright for %s. Compile with -ffp-contract=off -fwrapv",
                   target->name);
    for (const char *const *flag = target->flags; *flag; flag++)
        tw_text_format(text, " %s", *flag);
    tw_text_format(text, " */\n%s", tw_prelude_common);
    bool printed[TW_TYPE_COUNT][TW_MAX_LANES + 1] = {{false}};
    for (int f = 0; f < count; f++) {
        const tw_ir *ir = functions[f];
        for (int n = 0; n < ir->node_count; n++) {
            const tw_ir_node *node = ir->nodes[n];
            bool is_vector = node->form != TW_IR_SCALAR && node->code <= TW_IR_STREAM;
            if (!node->is_placed || !is_vector || printed[node->type][ir->lanes])
                continue;
            printed[node->type][ir->lanes] = true;
            const tw_type_info *info = &tw_types[node->type];
            tw_text_format(text,
                           "\n#define E %s\n#define V %sx%d\n#define SIZE %d\n#define LANES %d\n"
                           "#define IS_FLOAT %d\n%s",
                           info->name, info->name, ir->lanes, info->size, ir->lanes,
                           info->kind == TW_KIND_REAL, tw_prelude_vector);
        }
    }
}
