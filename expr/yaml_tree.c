/* Builds the tree from libyaml's events, and explains libyaml's errors in a spec's terms. */
#include "expr/yaml_tree.h"

#include <string.h>
#include <yaml.h>

#include "expr/spec.h"

#define QUOTE_ADVICE                                                                               \
    "inside {...} or [...] YAML splits text at commas and brackets: put it in quotes, or write "   \
    "one entry a line"

typedef struct {
    const char *name;
    const tw_yaml *node;
} anchor;

typedef struct {
    tw_front *front;
    yaml_parser_t parser;
    yaml_event_t event;
    size_t character, byte; /* libyaml counts characters; this is the last place converted */
    int flow_depth, anchor_count;
    bool after_flow; /* the last event closed a [...] */
    anchor *anchors;
    const tw_yaml *root;
} reader;

static size_t byte_of(reader *r, yaml_mark_t mark)
{
    const tw_source *source = r->front->source;
    for (; r->character > mark.index; r->character--)
        while (tw_utf8_continues(source->text[--r->byte]))
            continue;
    for (; r->character < mark.index && r->byte < source->length; r->character++)
        while (tw_utf8_continues(source->text[++r->byte]))
            continue;
    return r->byte;
}

static _Noreturn void explain_error(reader *r)
{
    const yaml_parser_t *parser = &r->parser;
    tw_front *front = r->front;
    if (parser->error == YAML_MEMORY_ERROR)
        longjmp(*front->arena->guard, 1);
    if (parser->error == YAML_READER_ERROR)
        tw_front_fail(front, parser->problem_offset,
                      "this is not UTF-8 text (%s): save the file as UTF-8", parser->problem);
    size_t at = byte_of(r, parser->problem_mark);
    char found = front->source->text[at];
    if (found == '\t')
        tw_front_fail(front, at, "YAML does not allow a tab here: indent with spaces");
    if (r->flow_depth > 0 && found && strchr("[]{}", found))
        tw_front_fail(front, at, QUOTE_ADVICE);
    if (r->after_flow)
        tw_front_fail(front, at,
                      "YAML reads text that starts with `[` as a list: put it in quotes");
    tw_front_fail(
        front, at, "invalid YAML: %s%s%s; check the indentation, and quote text with `: `",
        parser->problem, parser->context ? " " : "", parser->context ? parser->context : "");
}

static yaml_event_type_t advance(reader *r)
{
    yaml_event_delete(&r->event);
    if (!yaml_parser_parse(&r->parser, &r->event))
        explain_error(r);
    r->after_flow = false;
    return r->event.type;
}

/* Skips the anchor, the tag, and the opening quote or the header of a block. */
static size_t find_content(const reader *r, size_t at, size_t end)
{
    const char *source = r->front->source->text;
    yaml_scalar_style_t style = r->event.data.scalar.style;
    while (at < end && (source[at] == '&' || source[at] == '!')) {
        at += strcspn(source + at, " \t\r\n");
        at += strspn(source + at, " \t\r\n");
    }
    if (style == YAML_LITERAL_SCALAR_STYLE || style == YAML_FOLDED_SCALAR_STYLE)
        return at + strcspn(source + at, "\r\n");
    return at + (style != YAML_PLAIN_SCALAR_STYLE);
}

/* How many bytes of the source the escape at `c` takes, in double quotes. */
static size_t escape_length(const char *c)
{
    return c[1] == 'x' ? 4 : c[1] == 'u' ? 6 : c[1] == 'U' ? 10 : 2;
}

/* A scalar is its source with blanks folded and escapes replaced. */
static const uint32_t *trace_scalar(reader *r, const char *text, size_t length, size_t at)
{
    const char *source = r->front->source->text;
    size_t end = byte_of(r, r->event.end_mark);
    bool has_escapes = r->event.data.scalar.style == YAML_DOUBLE_QUOTED_SCALAR_STYLE;
    uint32_t *offsets = TW_NEW(r->front->arena, uint32_t, length + 1);
    at = find_content(r, at, end);
    for (size_t k = 0; k < length; k++) {
        bool blank = text[k] == ' ' || text[k] == '\n' || text[k] == '\t';
        while (!blank && at < end &&
               strchr(" \t\r\n", source[at + (has_escapes && source[at] == '\\')]))
            at++;
        at = at < end ? at : end;
        offsets[k] = (uint32_t)at;
        if (has_escapes && source[at] == '\\') {
            while (tw_utf8_continues(text[k + 1]))
                offsets[++k] = (uint32_t)at;
            at += escape_length(source + at);
        } else {
            at += !blank || source[at] == text[k];
        }
    }
    offsets[length] = (uint32_t)(at < end ? at : end);
    return offsets;
}

static void read_scalar(reader *r, tw_yaml *node)
{
    size_t length = r->event.data.scalar.length;
    const char *text = (const char *)r->event.data.scalar.value;
    node->text = tw_arena_string(r->front->arena, text, length);
    node->offsets = trace_scalar(r, text, length, node->at);
    node->weight += length;
    if (strlen(node->text) < length)
        tw_front_fail(r->front, node->at, "text cannot hold a NUL character: remove it");
    if (r->flow_depth > 0 && r->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE) {
        int open = 0;
        for (size_t k = 0; k < length; k++)
            open += (text[k] == '(') - (text[k] == ')');
        if (open > 0 && r->front->source->text[node->offsets[length]] == ',')
            tw_front_fail(r->front, node->offsets[length], QUOTE_ADVICE);
    }
}

static void check_key(reader *r, const tw_yaml *mapping, const tw_yaml *key, size_t at)
{
    if (key->kind != TW_YAML_SCALAR)
        tw_front_fail(r->front, at, "a key must be text: put it in quotes");
    if (mapping->count == 2 * TW_MAX_ENTRIES)
        tw_front_fail(r->front, at, "more than %d keys in one mapping", TW_MAX_ENTRIES);
    const tw_yaml *first = tw_yaml_find(mapping, key->text);
    if (first)
        tw_front_fail(r->front, at, "duplicate key `%.200s`: remove or rename one", key->text);
}

static const tw_yaml *read_node(reader *r, int depth);

static void read_items(reader *r, tw_yaml *node, bool flow, int depth)
{
    r->flow_depth += flow;
    while (advance(r) != YAML_SEQUENCE_END_EVENT && r->event.type != YAML_MAPPING_END_EVENT) {
        size_t at = byte_of(r, r->event.start_mark);
        const tw_yaml *item = read_node(r, depth + 1);
        if (node->kind == TW_YAML_MAPPING && node->count % 2 == 0)
            check_key(r, node, item, at);
        TW_PUSH(r->front->arena, node->items, node->count, item);
        node->height = item->height >= node->height ? item->height + 1 : node->height;
        node->weight += item->weight;
        if (node->weight > 2 * (size_t)TW_MAX_SPEC_BYTES)
            tw_front_fail(r->front, at, "aliases expand the spec to more than %d MiB",
                          2 * TW_MAX_SPEC_BYTES >> 20);
    }
    r->flow_depth -= flow;
    r->after_flow = flow && node->kind == TW_YAML_SEQUENCE;
}

static const tw_yaml *follow_alias(reader *r, size_t at)
{
    const char *name = (const char *)r->event.data.alias.anchor;
    for (int k = r->anchor_count; k-- > 0;)
        if (strcmp(r->anchors[k].name, name) == 0)
            return r->anchors[k].node;
    tw_front_fail(r->front, at, "no anchor `&%.200s` ends before this alias", name);
}

/* The three events that start a node all begin with its anchor and its tag. */
static const tw_yaml *read_content(reader *r, size_t at, int depth)
{
    tw_arena *arena = r->front->arena;
    const yaml_event_t *event = &r->event;
    const char *name = (const char *)event->data.scalar.anchor;
    const char *tag = (const char *)event->data.scalar.tag;
    if (tag && !strstr(tag, "tag:yaml.org,"))
        tw_front_fail(r->front, at, "YAML reads `!` as a tag: write `not`");
    name = name ? tw_arena_string(arena, name, strlen(name)) : NULL;
    tw_yaml *node = TW_NEW(arena, tw_yaml, 1);
    *node = (tw_yaml){.at = at, .weight = 1};
    if (event->type == YAML_SCALAR_EVENT) {
        read_scalar(r, node);
    } else if (event->type == YAML_SEQUENCE_START_EVENT) {
        node->kind = TW_YAML_SEQUENCE;
        read_items(r, node, event->data.sequence_start.style == YAML_FLOW_SEQUENCE_STYLE, depth);
    } else {
        node->kind = TW_YAML_MAPPING;
        read_items(r, node, event->data.mapping_start.style == YAML_FLOW_MAPPING_STYLE, depth);
    }
    if (name && r->anchor_count == TW_MAX_ENTRIES)
        tw_front_fail(r->front, at, "more than %d anchors", TW_MAX_ENTRIES);
    if (name)
        TW_PUSH(arena, r->anchors, r->anchor_count, ((anchor){name, node}));
    return node;
}

static const tw_yaml *read_node(reader *r, int depth)
{
    size_t at = byte_of(r, r->event.start_mark);
    const tw_yaml *alias = r->event.type == YAML_ALIAS_EVENT ? follow_alias(r, at) : NULL;
    if (depth + (alias ? alias->height : 0) > TW_MAX_NESTING)
        tw_front_fail(r->front, at, "YAML is nested more than %d deep", TW_MAX_NESTING);
    return alias ? alias : read_content(r, at, depth);
}

static void read_stream(void *context)
{
    reader *r = context;
    advance(r);
    while (advance(r) == YAML_DOCUMENT_START_EVENT) {
        advance(r);
        const tw_yaml *node = read_node(r, 0);
        if (r->root && !tw_yaml_is_null(node))
            tw_front_fail(r->front, node->at, "a second YAML document: keep one spec in a file");
        if (!tw_yaml_is_null(node))
            r->root = node;
        advance(r);
    }
}

tw_status tw_yaml_read(tw_front *front, const tw_yaml **root)
{
    reader r = {.front = front};
    if (!yaml_parser_initialize(&r.parser))
        return tw_error_set(front->err, TW_ERR_MEMORY, "out of memory");
    yaml_parser_set_encoding(&r.parser, YAML_UTF8_ENCODING);
    yaml_parser_set_input_string(&r.parser, (const unsigned char *)front->source->text,
                                 front->source->length);
    tw_status status = tw_front_run(front, read_stream, &r);
    yaml_event_delete(&r.event);
    yaml_parser_delete(&r.parser);
    *root = r.root;
    return status;
}

bool tw_yaml_is_null(const tw_yaml *node)
{
    return node->kind == TW_YAML_SCALAR &&
           (!*node->text || strcmp(node->text, "~") == 0 || strcmp(node->text, "null") == 0);
}

const tw_yaml *tw_yaml_find(const tw_yaml *mapping, const char *key)
{
    for (int k = 0; k < mapping->count; k += 2)
        if (strcmp(mapping->items[k]->text, key) == 0)
            return mapping->items[k + 1];
    return NULL;
}

static bool is_listed(const char *word, const char *list)
{
    while (*list) {
        size_t length = strcspn(list, ",");
        if (strncmp(word, list, length) == 0 && !word[length])
            return true;
        list += length + strspn(list + length, ", ");
    }
    return false;
}

void tw_yaml_check_keys(tw_front *front, const tw_yaml *mapping, const char *known)
{
    for (int k = 0; k < mapping->count; k += 2)
        if (!is_listed(mapping->items[k]->text, known))
            tw_front_fail(front, mapping->items[k]->at,
                          "unknown key `%.200s`: the keys here are %s", mapping->items[k]->text,
                          known);
}
