/* One walk over the IR. What each node looks like is a template of its dialect. */
#include "codegen/ir/print.h"

#include <inttypes.h>
#include <string.h>

#include "codegen/ir/dialect.h"

static const tw_dialect *dialect_of(const tw_ir *ir)
{
    return ir->threads ? &tw_dialect_cuda : &tw_dialect_c;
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
    if (ir->threads && (node->form == TW_IR_CONDITION || node->code == TW_IR_PACK)) {
        tw_text_add(text, node->code == TW_IR_PACK ? "auto" : "bool");
        return;
    }
    tw_text_add(text, tw_types[node->type].name);
    if (node->form == TW_IR_SCALAR || ir->threads)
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
        if (ir->nodes[node->terms[i].atom]->type != node->type)
            tw_text_format(text, "(%s)", tw_types[node->type].name);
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

const char *tw_library_name(tw_op op)
{
    static const char *const names[TW_OP_COUNT] = {
        [TW_OP_ABS] = "hypot", [TW_OP_POW] = "pow", [TW_OP_MOD] = "fmod"};
    return names[op] ? names[op] : tw_ops[op].name;
}

/* The terms of a product on tensor cores are two lists, the first twice as long. */
static void print_terms(const tw_ir *ir, const tw_ir_node *node, tw_text *text)
{
    for (int i = 0; i < node->count; i++) {
        bool starts_b = node->code == TW_IR_MMA && 3 * i == 2 * node->count;
        tw_text_add(text, starts_b ? "}, {" : i ? ", " : "");
        if (node->code == TW_IR_CALL)
            tw_text_format(text, "p%" PRId64 " + ", node->terms[i].factor);
        print_operand(ir, node->terms[i].atom, text);
    }
}

static void print_address(const tw_ir *ir, const tw_ir_node *node, tw_text *text)
{
    tw_text_append(text, "p", 1);
    print_integer(text, node->pointer);
    tw_text_add(text, ir->threads ? " + " : " + (");
    print_operand(ir, node->args[0], text);
    tw_text_add(text, " + ");
    print_integer(text, node->number);
    tw_text_append(text, ")", !ir->threads);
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
        tw_text_add(text, tw_library_name(node->op));
    else if (field == 'f')
        tw_text_append(text, "f", node->type == TW_F32);
    else if (field == 's')
        tw_text_add(text, ir->pointers[node->pointer].buffer == TW_NONE ? "_shared" : "");
    else if (field == 'V')
        print_terms(ir, node, text);
    else if (field == 'W')
        print_integer(text, node->width ? node->width : 1);
    else if (field != 'L')
        print_integer(text, field == 'N'   ? node->number
                            : field == 'M' ? (int64_t)node->mask
                                           : node->alignment);
    for (int i = 0; field == 'L' && i < node->count; i++) {
        tw_text_append(text, ",", i > 0);
        print_integer(text, node->list[i]);
    }
}

static void print_template(const tw_ir *ir, const tw_ir_node *node, const char *at, tw_text *text)
{
    while (*at) {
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
        const char *spelling = dialect_of(ir)->spell(ir, node);
        if (!declares && node->args[TW_IR_GUARD] != TW_NONE && !strstr(spelling, "$3"))
            print_template(ir, node, "if ($3) ", text);
        print_template(ir, node, spelling, text);
        tw_text_add(text, declares ? ";\n" : "\n");
        if (node->body != TW_NONE) {
            print_block(ir, node->body, depth + 1, text);
            indent(depth, text);
            tw_text_add(text, "}\n");
        }
    }
}

static void print_callees(const tw_ir *ir, tw_text *text)
{
    for (int n = 0; ir->callee_count && n < ir->node_count; n++) {
        if (ir->nodes[n]->code != TW_IR_CALL)
            continue;
        const tw_ir *callee = ir->callees[ir->nodes[n]->number];
        dialect_of(ir)->open_callee(callee, ir->nodes[n], text);
        print_block(callee, 0, 1, text);
        tw_text_add(text, "}\n");
    }
}

void tw_print_file(tw_ir *const *functions, const tw_launch *launch, const tw_target *target,
                   tw_text *text)
{
    const tw_dialect *dialect = dialect_of(functions[0]);
    dialect->open_file(functions, launch, target, text);
    for (int f = 0; f < launch->phase_count; f++) {
        print_callees(functions[f], text);
        dialect->open_function(functions[f], &launch->phases[f], text);
        print_block(functions[f], 0, 1, text);
        tw_text_add(text, "}\n");
    }
}
