/* Finds the layers of a tile that can be computed a slice at a time, just before they are read.
 *
 * A stored layer *leads* a loop over one index. Another layer joins that loop if only layers in it
 * read it, and none at a shift along the index. It then needs room for one slice, which the nearer
 * caches can keep, and nothing is computed twice. */
#include "codegen/fusion/stencil.h"

int tw_layer_axis(const tw_layer *layer, int index)
{
    int found = TW_NONE;
    for (int k = 0; k < layer->rank; k++) {
        if (!(layer->axes[k].follows >> index & 1))
            continue;
        if (found != TW_NONE)
            return TW_NONE;
        found = k;
    }
    return found;
}

/* Reads that were shifted along the index would have made it longer than its readers. */
static bool is_abreast(const tw_layer *layer, const tw_layer *leader, int index)
{
    int k = tw_layer_axis(layer, index);
    const tw_reach *own = &leader->axes[tw_layer_axis(leader, index)];
    return k != TW_NONE && layer->axes[k].least == own->least && layer->axes[k].most == own->most;
}

/* Marks the layers of a loop, and counts the stored ones other than its leader. */
static int find_members(const tw_stencil *s, int leader, int index, bool *is_member)
{
    bool is_read_outside[TW_MAX_LAYERS] = {0};
    int stored = 0;
    for (int n = s->count - 1; n >= 0; n--) {
        const tw_layer *layer = &s->layers[n];
        is_member[n] = n == leader || (n < leader && !is_read_outside[n] &&
                                       is_abreast(layer, &s->layers[leader], index));
        stored += is_member[n] && n != leader && layer->is_stored;
        for (int k = 0; k < layer->link_count; k++)
            is_read_outside[layer->links[k].layer] |= !is_member[n];
    }
    return stored;
}

/* Rows stay whole. Of indices that serve equally, the slowest in memory is taken. */
static void lead(tw_stencil *s, int leader)
{
    const tw_layer *layer = &s->layers[leader];
    bool is_member[TW_MAX_LAYERS];
    int chosen = TW_NONE, most = 0;
    for (int axis = 0; axis < layer->rank - 1; axis++) {
        unsigned follows = layer->axes[layer->order[axis]].follows;
        int index = follows ? __builtin_ctz(follows) : TW_NONE;
        if (!follows || follows & s->whole || tw_layer_axis(layer, index) == TW_NONE)
            continue;
        int stored = find_members(s, leader, index, is_member);
        chosen = stored > most ? index : chosen;
        most = stored > most ? stored : most;
    }
    if (chosen == TW_NONE)
        return;
    find_members(s, leader, chosen, is_member);
    for (int n = 0; n <= leader; n++) {
        if (is_member[n]) {
            s->layers[n].leader = leader;
            s->layers[n].sliced = tw_layer_axis(&s->layers[n], chosen);
        }
    }
}

void tw_stencil_slice(tw_stencil *s, bool slices)
{
    for (int n = 0; n < s->count; n++) {
        s->layers[n].leader = n;
        s->layers[n].sliced = TW_NONE;
    }
    for (int n = s->count - 1; slices && n >= 0; n--)
        if (s->layers[n].is_stored && s->layers[n].leader == n)
            lead(s, n);
}
