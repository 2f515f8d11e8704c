/* Finds what each kernel reads and assigns, through its calls, functions and boundary rules.
 *
 * Each kernel and function is summarised once, as its first read and first write of each tensor in
 * the order of the text. A call replays the callee's summary under the new names. */
#include "expr/syntax.h"

enum { READ = 1, WRITE = 2, READ_FIRST = 4 };

typedef struct {
    int tensor, access;
} event;

typedef struct {
    enum { UNSEEN, IN_PROGRESS, DONE } state;
    int height; /* of the calls below it */
    int count;
    event *events;
    uint8_t *accesses; /* for each tensor */
} summary;

typedef struct {
    tw_front *front;
    tw_document *document;
    summary *kernels, *functions;
    int depth;
} survey;

typedef struct {
    survey *all;
    summary *into;
    const tw_definition *locals;
    int local_count;
    bool in_kernel;
} walker;

static void record(const walker *w, int tensor, int access)
{
    summary *into = w->into;
    if (into->accesses[tensor] & access)
        return;
    into->accesses[tensor] |= access | (access == READ && !into->accesses[tensor] ? READ_FIRST : 0);
    TW_PUSH(w->all->front->arena, into->events, into->count, ((event){tensor, access}));
}

static void check_depth(survey *all, int depth, size_t at)
{
    if (depth > TW_MAX_NESTING)
        tw_front_fail(all->front, at, "calls are nested more than %d deep", TW_MAX_NESTING);
}

/* False if the summary is already made. */
static bool begin(survey *all, summary *into, const tw_symbol *name, size_t at)
{
    if (into->state == IN_PROGRESS)
        tw_front_fail(all->front, at, "`%s` calls itself, and nothing may recurse: use `repeat`",
                      name->text);
    if (into->state == DONE)
        return false;
    check_depth(all, all->depth++, at);
    into->state = IN_PROGRESS;
    into->accesses = TW_NEW(all->front->arena, uint8_t, all->document->tensor_count);
    return true;
}

static void end(survey *all, summary *into)
{
    into->state = DONE;
    all->depth--;
}

/* `call` is NULL for a function. */
static void replay(const walker *w, const summary *callee, const tw_line *call, size_t at)
{
    if (w->into->height <= callee->height)
        w->into->height = callee->height + 1;
    check_depth(w->all, w->into->height, at);
    for (int k = 0; k < callee->count; k++) {
        int tensor = callee->events[k].tensor;
        for (int pair = 0; call && pair < call->count; pair++)
            if (call->left[pair]->name->place == callee->events[k].tensor)
                tensor = call->right[pair]->name->place;
        record(w, tensor, callee->events[k].access);
    }
}

static void visit_name(void *context, const tw_syntax *name, tw_place place);

static const summary *summarise_function(survey *all, int place, size_t at)
{
    const tw_function *function = &all->document->functions[place];
    walker w = {all, &all->functions[place], function->locals, 0, false};
    if (!begin(all, w.into, function->name, at))
        return w.into;
    for (; w.local_count < function->count; w.local_count++)
        tw_syntax_visit(function->locals[w.local_count].value, visit_name, &w);
    tw_syntax_visit(function->result, visit_name, &w);
    end(all, w.into);
    return w.into;
}

static void visit_name(void *context, const tw_syntax *name, tw_place place)
{
    (void)place;
    const walker *w = context;
    const tw_symbol *symbol = name->name;
    if (symbol->declared == TW_DECLARED_FUNCTION && name->kind == TW_SYNTAX_CALL)
        replay(w, summarise_function(w->all, symbol->place, name->at), NULL, name->at);
    if (symbol->declared != TW_DECLARED_TENSOR)
        return;
    for (int k = 0; k < w->local_count; k++)
        if (w->locals[k].name == symbol)
            return;
    record(w, symbol->place, READ);
    const tw_declaration *tensor = &w->all->document->tensors[symbol->place];
    walker edge = {.all = w->all, .into = w->into};
    for (int k = 0; w->in_kernel && tensor->edges && k < 2 * tensor->rank; k++)
        tw_syntax_visit(tensor->edges[k].value, visit_name, &edge);
}

static const summary *summarise_kernel(survey *all, int place, size_t at);

static void walk_call(walker *w, const tw_line *line)
{
    tw_front *front = w->all->front;
    const tw_symbol *name = line->callee->name;
    if (name->kernel < 0)
        tw_front_fail(front, line->callee->at, "there is no kernel `%s` under `kernels`",
                      name->text);
    const summary *callee = summarise_kernel(w->all, name->kernel, line->callee->at);
    for (int k = 0; k < line->count; k++) {
        const tw_syntax *left = line->left[k], *right = line->right[k];
        if (left->name->declared != TW_DECLARED_TENSOR || !callee->accesses[left->name->place])
            tw_front_fail(front, left->at, "`%s` uses no tensor `%s`: its own names go on the left",
                          name->text, left->name->text);
        if (right->name->declared != TW_DECLARED_TENSOR)
            tw_front_fail(front, right->at, "`%s` is %s: a call takes names under `tensors`",
                          right->name->text, tw_symbol_describe(right->name));
        for (int other = 0; other < k; other++)
            if (line->left[other]->name == left->name)
                tw_front_fail(front, left->at, "`%s` is replaced twice: remove one",
                              left->name->text);
    }
    replay(w, callee, line, line->at);
}

static void walk_sides(walker *w, const tw_line *line)
{
    for (int k = 0; k < line->count; k++) {
        tw_syntax_visit(line->right[k], visit_name, w);
        for (int axis = 0; axis < line->left[k]->count; axis++)
            tw_syntax_visit(line->left[k]->args[axis], visit_name, w);
    }
    for (int k = 0; k < line->count; k++)
        if (line->left[k]->name->declared == TW_DECLARED_TENSOR)
            record(w, line->left[k]->name->place, WRITE);
}

static void walk_lines(walker *w, tw_lines lines)
{
    for (int k = 0; k < lines.count; k++) {
        const tw_line *line = lines.lines[k];
        for (int range = 0; range < line->range_count; range++) {
            tw_syntax_visit(line->ranges[range].low, visit_name, w);
            tw_syntax_visit(line->ranges[range].high, visit_name, w);
        }
        tw_syntax_visit(line->condition, visit_name, w);
        if (line->kind == TW_LINE_CALL)
            walk_call(w, line);
        else
            walk_sides(w, line);
        walk_lines(w, line->body);
        walk_lines(w, line->otherwise);
        tw_syntax_visit(line->until, visit_name, w);
    }
}

static const summary *summarise_kernel(survey *all, int place, size_t at)
{
    const tw_kernel_syntax *kernel = &all->document->kernels[place];
    walker w = {.all = all, .into = &all->kernels[place], .in_kernel = true};
    if (begin(all, w.into, kernel->name, at)) {
        walk_lines(&w, kernel->body);
        end(all, w.into);
    }
    return w.into;
}

static tw_signature make_signature(survey *all, int place)
{
    tw_kernel_syntax *kernel = &all->document->kernels[place];
    const summary *uses = summarise_kernel(all, place, 0);
    tw_parameter *parameters = TW_NEW(all->front->arena, tw_parameter, uses->count);
    kernel->parameters = TW_NEW(all->front->arena, int, uses->count);
    int count = 0;
    for (int k = 0; k < all->document->tensor_count; k++) {
        const tw_declaration *tensor = &all->document->tensors[k];
        if (!uses->accesses[k] || tensor->is_temp)
            continue;
        kernel->parameters[count] = k;
        parameters[count++] = (tw_parameter){
            .name = tensor->name->text,
            .rank = tensor->rank,
            .type = tensor->type,
            .type_name = tensor->type_name,
            .is_list = tensor->is_list,
            .is_output = uses->accesses[k] & WRITE,
            .is_required = (uses->accesses[k] & READ_FIRST) && !tensor->initial,
            .has_default = tensor->initial != NULL,
            .column_major = tensor->column_major,
        };
    }
    return (tw_signature){kernel->name->text, count, parameters};
}

void tw_document_find_signatures(tw_front *front, tw_document *document)
{
    int kernel_count = document->outline.kernel_count;
    survey all = {front, document, TW_NEW(front->arena, summary, kernel_count),
                  TW_NEW(front->arena, summary, document->function_count), 0};
    for (int k = 0; k < document->function_count; k++)
        summarise_function(&all, k, 0);
    tw_signature *signatures = TW_NEW(front->arena, tw_signature, kernel_count);
    for (int k = 0; k < kernel_count; k++)
        signatures[k] = make_signature(&all, k);
    document->outline.kernels = signatures;
}
