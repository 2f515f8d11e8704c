/* A schedule as one line of text. Stored tuning results hold these lines, so a knob's name and its
 * default never change. */
#include "codegen/schedule.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

static const char *const place_names[] = {"use", "inner", "outer", "whole", NULL};
static const char *const store_names[] = {"plain", "stream", "buffered", NULL};
static const char *const flag_names[] = {"no", "yes", NULL};

typedef enum { FLAG, NUMBER, BY_AXIS } knob_form;

enum { AXES = 0 }; /* as a capacity: one entry for each of the group's axes */

typedef struct {
    const char *name;
    knob_form form;
    int capacity;
    size_t offset;
    const char *const *words; /* the names of its values, if they are not numbers */
} knob;

// clang-format off
#define KNOB(member, form, capacity, words) {#member, form, capacity, offsetof(tw_schedule, member), words}
// clang-format on

static const knob knobs[] = {
    KNOB(threads, NUMBER, 1, NULL),
    KNOB(blas, FLAG, 1, flag_names),
    KNOB(run_time, FLAG, 1, flag_names),
    KNOB(narrow, FLAG, 1, flag_names),
    KNOB(box, BY_AXIS, AXES, NULL),
    KNOB(lanes, NUMBER, TW_MAX_LANE_AXES, NULL),
    KNOB(inner, BY_AXIS, AXES, NULL),
    KNOB(outer, BY_AXIS, AXES, NULL),
    KNOB(order, NUMBER, AXES, NULL),
    KNOB(split, NUMBER, 1, NULL),
    KNOB(places, NUMBER, TW_MAX_STAGES, place_names),
    KNOB(store, NUMBER, 1, store_names),
    KNOB(peel, FLAG, 1, flag_names),
    KNOB(join, FLAG, 1, flag_names),
    KNOB(slide, FLAG, 1, flag_names),
    KNOB(prefetch, NUMBER, 1, NULL),
    KNOB(lines, BY_AXIS, AXES, NULL),
    KNOB(spread, NUMBER, TW_LINES, NULL),
    KNOB(warps, NUMBER, TW_LINES, NULL),
    KNOB(mma, NUMBER, 1, NULL),
    KNOB(stages, NUMBER, 1, NULL),
    KNOB(resident, NUMBER, 1, NULL),
    KNOB(pad, FLAG, 1, flag_names),
    KNOB(packs, NUMBER, TW_SHARED_TILES, NULL),
    KNOB(rows, NUMBER, TW_SHARED_TILES, NULL),
    KNOB(rolled, FLAG, 1, flag_names),
};

_Static_assert(sizeof(tw_place) == sizeof(int) && sizeof(tw_store) == sizeof(int), "read as int");

static tw_schedule blank(const tw_group *group)
{
    tw_schedule s;
    memset(&s, 0, sizeof s);
    s.threads = s.split = s.stages = s.resident = 1;
    for (int line = 0; line < TW_LINES; line++)
        s.spread[line] = s.warps[line] = 1;
    for (int tile = 0; tile < TW_SHARED_TILES; tile++)
        s.packs[tile] = 1;
    for (int axis = 0; axis < group->axis_count; axis++) {
        s.box[axis] = 1;
        s.inner[axis] = s.outer[axis] = group->extents[axis];
        s.order[axis] = axis;
    }
    return s;
}

tw_schedule tw_schedule_default(const tw_group *group)
{
    tw_schedule s = blank(group);
    int64_t room = tw_group_longest_chain(group);
    for (int axis = group->axis_count - 1; axis >= 0; axis--) {
        if (group->reduced & TW_AXIS(axis)) {
            s.inner[axis] = tw_min(s.inner[axis], room);
            room /= s.inner[axis];
        }
    }
    return s;
}

static int capacity(const knob *k, const tw_group *group)
{
    return k->capacity == AXES ? group->axis_count : k->capacity;
}

static int64_t get(const tw_schedule *s, const knob *k, int at)
{
    const void *member = (const char *)s + k->offset;
    if (k->form == FLAG)
        return *(const bool *)member;
    return k->form == BY_AXIS ? ((const int64_t *)member)[at] : ((const int *)member)[at];
}

static void set(tw_schedule *s, const knob *k, int at, int64_t value)
{
    void *member = (char *)s + k->offset;
    if (k->form == FLAG)
        *(bool *)member = value;
    else if (k->form == BY_AXIS)
        ((int64_t *)member)[at] = value;
    else
        ((int *)member)[at] = (int)tw_min(value, INT_MAX);
    if (k->offset == offsetof(tw_schedule, lanes))
        s->lane_count = at + 1;
}

/* How many entries of a knob mean something. */
static int length_of(const tw_schedule *s, const knob *k, const tw_group *group)
{
    return k->offset == offsetof(tw_schedule, lanes) ? s->lane_count : capacity(k, group);
}

bool tw_schedule_equal(const tw_schedule *a, const tw_schedule *b, const tw_group *group)
{
    for (const knob *k = knobs; k < knobs + TW_COUNT(knobs); k++)
        for (int at = length_of(a, k, group) - 1; at >= 0; at--)
            if (get(a, k, at) != get(b, k, at))
                return false;
    return a->lane_count == b->lane_count;
}

void tw_schedule_print(const tw_schedule *schedule, const tw_group *group, tw_text *text)
{
    tw_schedule plain = blank(group);
    for (const knob *k = knobs; k < knobs + TW_COUNT(knobs); k++) {
        int count = length_of(schedule, k, group);
        bool is_always_whole = k == knobs || k->offset == offsetof(tw_schedule, lanes);
        while (!is_always_whole && count &&
               get(schedule, k, count - 1) == get(&plain, k, count - 1))
            count--;
        if (count && k->offset == offsetof(tw_schedule, order))
            count = group->axis_count;
        const char *separator = "=";
        if (count)
            tw_text_format(text, "%s%s", k == knobs ? "" : " ", k->name);
        for (int at = 0; at < count; at++) {
            int64_t value = get(schedule, k, at);
            if (k->form == BY_AXIS && value == get(&plain, k, at))
                continue;
            if (k->form == BY_AXIS)
                tw_text_format(text, "%s%d:%" PRId64, separator, at, value);
            else if (k->words)
                tw_text_format(text, "%s%s", separator, k->words[value]);
            else
                tw_text_format(text, "%s%" PRId64, separator, value);
            separator = ",";
        }
    }
}

/* Reads a word of `words`, or a number if that is NULL; negative if there is none. */
static int64_t read_value(const char **cursor, const char *const *words)
{
    size_t length = strcspn(*cursor, " ,:");
    const char *start = *cursor;
    *cursor += length;
    for (int w = 0; words && words[w]; w++)
        if (strlen(words[w]) == length && strncmp(words[w], start, length) == 0)
            return w;
    if (words || length == 0 || length > 18 || strspn(start, "0123456789") != length)
        return -1;
    return strtoll(start, NULL, 10);
}

static bool read_knob(const char **cursor, const knob *k, const tw_group *group, tw_schedule *s)
{
    for (int64_t next = 0;; next++) {
        int64_t at = next;
        if (k->form == BY_AXIS) {
            at = read_value(cursor, NULL);
            if (**cursor != ':')
                return false;
            ++*cursor;
        }
        int64_t value = read_value(cursor, k->words);
        if (at < 0 || at >= capacity(k, group) || value < 0)
            return false;
        set(s, k, (int)at, value);
        if (**cursor != ',')
            return **cursor != ':';
        ++*cursor;
    }
}

tw_status tw_schedule_parse(const char *line, const tw_group *group, tw_schedule *schedule,
                            tw_error *err)
{
    *schedule = blank(group);
    while (*(line += strspn(line, " "))) {
        const char *start = line;
        size_t length = strcspn(line, "= ");
        const knob *k = knobs, *end = knobs + TW_COUNT(knobs);
        while (k < end && (strlen(k->name) != length || strncmp(k->name, line, length) != 0))
            k++;
        bool known = k < end && line[length] == '=';
        line += length + known;
        if (!known || !read_knob(&line, k, group, schedule))
            return tw_error_set(err, TW_ERR_SCHEDULE, "cannot read the schedule's knob `%.*s`",
                                (int)strcspn(start, " "), start);
    }
    return TW_OK;
}
