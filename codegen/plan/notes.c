/* Names for a group's values, which have none of their own. */
#include "codegen/plan/notes.h"

#include "codegen/plan/arrange.h"

void tw_steps_note(tw_arena *arena, tw_steps *steps, const char *line)
{
    TW_PUSH(arena, steps->notes, steps->note_count, line);
}

const char *tw_notes_operand(const tw_steps *steps, const tw_instance *instance, int node)
{
    int read = tw_graph_largest_read(&instance->graph, node);
    if (read == TW_NONE)
        return "formula";
    return steps->storages[instance->storages[instance->graph.group.accesses[read].buffer]].name;
}

const char *tw_notes_output(const tw_steps *steps, const tw_instance *instance)
{
    return steps->storages[instance->storages[0]].name;
}
