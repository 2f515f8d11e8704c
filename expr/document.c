/* Reads the sections of a spec into a document. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "expr/parser.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

typedef struct {
    int count;
    const tw_yaml *const *items;
} section;

static const tw_yaml *key_of(section entries, int k)
{
    return entries.items[2 * (size_t)k];
}

static const tw_yaml *value_of(section entries, int k)
{
    return entries.items[2 * (size_t)k + 1];
}

static section find_section(tw_parser *p, const char *key)
{
    const tw_yaml *node = tw_yaml_find(p->root, key);
    if (!node || tw_yaml_is_null(node))
        return (section){0};
    if (node->kind != TW_YAML_MAPPING)
        tw_front_fail(&p->front, node->at,
                      "`%s` holds entries of the form `name: value`, with a space after the colon "
                      "and no dash",
                      key);
    return (section){node->count / 2, node->items};
}

static tw_symbol *read_key(tw_parser *p, const tw_yaml *key, bool has_parameters)
{
    tw_tokens_open(p, key, "a name");
    tw_symbol *symbol = tw_token_expect_name(p, "a name")->symbol;
    if (!has_parameters)
        tw_token_expect_end(p);
    return symbol;
}

/* Every name is declared before any value is parsed, so the order of the file does not matter. */
static section declare(tw_parser *p, const char *key, tw_declared kind)
{
    section entries = find_section(p, key);
    for (int k = 0; k < entries.count; k++) {
        const tw_yaml *name = key_of(entries, k);
        tw_symbol *symbol = read_key(p, name, kind == TW_DECLARED_FUNCTION);
        if (symbol->declared)
            tw_front_fail(&p->front, name->at, "`%s` is also %s, on line %d: rename one",
                          symbol->text, tw_symbol_describe(symbol),
                          tw_source_line(p->front.source, symbol->at));
        symbol->declared = kind;
        symbol->place = k;
        symbol->at = name->at;
    }
    return entries;
}

static void read_sizes(tw_parser *p, section entries)
{
    tw_document *document = p->document;
    if (entries.count > TW_MAX_SIZES)
        tw_front_fail(&p->front, key_of(entries, TW_MAX_SIZES)->at, "more than %d sizes",
                      TW_MAX_SIZES);
    const char **names = TW_NEW(p->front.arena, const char *, entries.count);
    document->sizes = TW_NEW(p->front.arena, tw_definition, entries.count);
    for (int k = 0; k < entries.count; k++) {
        document->sizes[k].name = read_key(p, key_of(entries, k), false);
        names[k] = document->sizes[k].name->text;
        if (!tw_yaml_is_null(value_of(entries, k)))
            document->sizes[k].value = tw_parse_scalar(p, value_of(entries, k));
    }
    document->outline.size_count = entries.count;
    document->outline.sizes = names;
}

static void read_types(tw_parser *p, section entries)
{
    tw_document *document = p->document;
    const char **names = TW_NEW(p->front.arena, const char *, entries.count);
    document->type_defaults = TW_NEW(p->front.arena, tw_type, entries.count);
    for (int k = 0; k < entries.count; k++) {
        names[k] = read_key(p, key_of(entries, k), false)->text;
        tw_tokens_open(p, value_of(entries, k), "a type");
        document->type_defaults[k] = tw_parse_type(p);
        tw_token_expect_end(p);
    }
    document->outline.type_name_count = entries.count;
    document->outline.type_names = names;
}

static void read_declarations(tw_parser *p)
{
    tw_document *document = p->document;
    tw_arena *arena = p->front.arena;
    section sizes = declare(p, "sizes", TW_DECLARED_SIZE);
    section types = declare(p, "types", TW_DECLARED_TYPE);
    section tensors = declare(p, "tensors", TW_DECLARED_TENSOR);
    section constants = declare(p, "constants", TW_DECLARED_CONSTANT);
    section functions = declare(p, "functions", TW_DECLARED_FUNCTION);
    document->tensors = TW_NEW(arena, tw_declaration, tensors.count);
    document->constants = TW_NEW(arena, tw_definition, constants.count);
    document->functions = TW_NEW(arena, tw_function, functions.count);
    read_sizes(p, sizes);
    read_types(p, types);
    for (int k = 0; k < tensors.count; k++) {
        document->tensors[k].name = read_key(p, key_of(tensors, k), false);
        tw_parse_tensor(p, value_of(tensors, k), &document->tensors[k]);
    }
    for (int k = 0; k < constants.count; k++) {
        document->constants[k].name = read_key(p, key_of(constants, k), false);
        document->constants[k].value = tw_parse_nested(p, value_of(constants, k));
    }
    for (int k = 0; k < functions.count; k++)
        tw_parse_function(p, key_of(functions, k), value_of(functions, k), &document->functions[k]);
    document->tensor_count = tensors.count;
    document->constant_count = constants.count;
    document->function_count = functions.count;
}

/* Blocks matter only across ranks; one process has no use for them beyond this check. */
static void check_blocks(tw_parser *p)
{
    section blocks = find_section(p, "blocks");
    for (int k = 0; k < blocks.count; k++) {
        const tw_symbol *name = read_key(p, key_of(blocks, k), false);
        if (name->declared != TW_DECLARED_SIZE)
            tw_front_fail(&p->front, key_of(blocks, k)->at, "`blocks` names sizes, but `%s` is %s",
                          name->text, tw_symbol_describe(name));
        if (tw_yaml_is_null(value_of(blocks, k)))
            continue;
        const tw_syntax *length = tw_parse_scalar(p, value_of(blocks, k));
        if (length->kind != TW_SYNTAX_NUMBER || length->value.integer <= 0)
            tw_front_fail(&p->front, length->at, "a block length must be a positive integer");
    }
}

static void add_kernel(tw_parser *p, tw_symbol *name, const tw_yaml *body)
{
    tw_document *document = p->document;
    tw_kernel_syntax kernel = {.name = name};
    tw_parse_statements(p, body, &kernel.body);
    if (kernel.body.count == 0)
        tw_front_fail(&p->front, body->at, "the kernel `%s` has no statements", name->text);
    name->kernel = document->outline.kernel_count;
    TW_PUSH(p->front.arena, document->kernels, document->outline.kernel_count, kernel);
}

/* A kernel's name may label files, so it holds nothing that a path or a shell would act on. */
static tw_symbol *read_kernel_name(tw_parser *p, const tw_yaml *key)
{
    const char *end = key->text;
    while ((unsigned char)*end >= 0x80 || isalnum((unsigned char)*end) || *end == '_' ||
           (end > key->text && (*end == '-' || *end == '.')))
        end++;
    if (*end || end == key->text)
        tw_front_fail(&p->front, key->offsets[end - key->text],
                      "a kernel's name is made of letters, digits, `_`, `-` and `.`: rename it");
    return tw_symbol_intern(p, (tw_span){key->text, end}, key->at);
}

static void read_kernels(tw_parser *p)
{
    static const char main_name[] = "main";
    const tw_yaml *equations = tw_yaml_find(p->root, "equations");
    section kernels = find_section(p, "kernels");
    if (equations && kernels.count > 0)
        tw_front_fail(&p->front, key_of(kernels, 0)->at,
                      "a spec has `equations` or `kernels`, not both: make the equations a kernel");
    if (!equations && kernels.count == 0)
        tw_front_fail(&p->front, p->root->at, "the spec has no `equations` or `kernels`");
    if (equations)
        add_kernel(p, tw_symbol_intern(p, (tw_span){main_name, strchr(main_name, 0)}, 0),
                   equations);
    for (int k = 0; k < kernels.count; k++)
        add_kernel(p, read_kernel_name(p, key_of(kernels, k)), value_of(kernels, k));
}

static void read_root(void *context)
{
    tw_parser *p = context;
    if (!p->root || p->root->kind != TW_YAML_MAPPING)
        tw_front_fail(&p->front, p->root ? p->root->at : 0,
                      "expected a spec: a YAML mapping with `tensors:` and `equations:`");
    tw_yaml_check_keys(&p->front, p->root,
                       "description, sizes, types, tensors, constants, functions, equations, "
                       "kernels, blocks");
    const tw_yaml *description = tw_yaml_find(p->root, "description");
    if (description && description->kind != TW_YAML_SCALAR)
        tw_front_fail(&p->front, description->at, "the description must be text: put it in quotes");
    p->document->outline.description = description ? description->text : "";
    read_declarations(p);
    check_blocks(p);
    read_kernels(p);
    tw_document_find_signatures(&p->front, p->document);
}

static void keep_source(void *context)
{
    tw_parser *p = context;
    tw_source *source = &p->document->source;
    size_t mark = strlen(BYTE_ORDER_MARK);
    if (source->length < mark || memcmp(source->text, BYTE_ORDER_MARK, mark) != 0)
        mark = 0;
    source->length -= mark;
    source->text = tw_arena_string(p->front.arena, source->text + mark, source->length);
    source->file = tw_arena_string(p->front.arena, source->file, strlen(source->file));
}

static tw_status read_document(tw_document *document, tw_error *err)
{
    tw_parser p = {.front = {.arena = &document->arena, .source = &document->source, .err = err},
                   .document = document};
    TW_TRY(tw_front_run(&p.front, keep_source, &p));
    TW_TRY(tw_yaml_read(&p.front, &p.root));
    return tw_front_run(&p.front, read_root, &p);
}

tw_status tw_document_parse(const char *text, size_t length, const char *file,
                            tw_document **document, tw_error *err)
{
    *document = NULL;
    file = file ? file : "<spec>";
    if (length > TW_MAX_SPEC_BYTES)
        return tw_error_set(err, TW_ERR_SPEC,
                            "%s: a spec is limited to %d MiB: pass large tables as tensors", file,
                            TW_MAX_SPEC_BYTES >> 20);
    tw_document *made = calloc(1, sizeof *made);
    if (!made)
        return tw_error_set(err, TW_ERR_MEMORY, "out of memory");
    made->source = (tw_source){file, length ? text : "", length};
    tw_status status = read_document(made, err);
    if (status == TW_OK)
        *document = made;
    else
        tw_document_destroy(made);
    return status;
}

void tw_document_destroy(tw_document *document)
{
    if (document)
        tw_arena_release(&document->arena);
    free(document);
}

const tw_outline *tw_document_outline(const tw_document *document)
{
    return &document->outline;
}

tw_status tw_document_find_kernel(const tw_document *document, const char *name, int *kernel,
                                  tw_error *err)
{
    const tw_outline *outline = &document->outline;
    for (int k = 0; k < outline->kernel_count; k++)
        if (name ? strcmp(name, outline->kernels[k].name) == 0 : outline->kernel_count == 1) {
            *kernel = k;
            return TW_OK;
        }
    tw_text text = {0};
    if (name)
        tw_text_format(&text, "there is no kernel `%s`", name);
    else
        tw_text_add(&text, "there are several kernels");
    for (int k = 0; k < outline->kernel_count; k++)
        tw_text_format(&text, "%s%s", k ? ", " : ": choose one of ", outline->kernels[k].name);
    tw_error_set(err, TW_ERR_ARGUMENT, "%s: %s", document->source.file, tw_text_string(&text));
    tw_text_release(&text);
    return TW_ERR_ARGUMENT;
}
