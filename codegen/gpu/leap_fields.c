/* The fields of a leap: which of their axes make the grid, and where their components lie. */
#include <string.h>

#include "base/numbers.h"
#include "codegen/gpu/leap_parts.h"
#include "codegen/plan/levels.h"

int tw_leap_field_of(const tw_leap *leap, int storage)
{
    for (int f = 0; f < leap->field_count; f++)
        if (leap->fields[f].storage == storage)
            return f;
    return TW_NONE;
}

bool tw_leap_locate(const tw_leap_field *field, int64_t offset, int64_t *position, int *component)
{
    *component = 0;
    for (const tw_leap_digit *d = field->digits + field->digit_count; d-- > field->digits;) {
        int64_t at = offset / d->stride;
        if (at < 0 || at >= d->extent)
            return false;
        offset -= at * d->stride;
        if (d->axis == TW_NONE)
            *component = (int)(*component * d->extent + at);
        else
            position[d->axis] = at;
    }
    return offset == 0;
}

int64_t tw_leap_component_offset(const tw_leap_field *field, int component)
{
    int64_t offset = 0;
    for (const tw_leap_digit *d = field->digits; d < field->digits + field->digit_count; d++) {
        if (d->axis != TW_NONE)
            continue;
        offset += component % d->extent * d->stride;
        component /= (int)d->extent;
    }
    return offset;
}

/* The rules at the two ends of a shorter axis would meet, so it counts as components. */
static tw_axes find_grid_axes(const tw_steps *plan, const tw_time_loop *loop, int storage)
{
    tw_axes axes = 0;
    TW_EACH_AXIS (axis, loop->near[storage])
        if (plan->storages[storage].home->extents[axis] >= 2 * TW_LEAP_REACH + 2)
            axes |= TW_AXIS(axis);
    return axes;
}

static bool add_field(tw_leap *leap, int storage)
{
    if (tw_leap_field_of(leap, storage) != TW_NONE)
        return true;
    if (leap->field_count == TW_LEAP_FIELDS)
        return false;
    leap->fields[leap->field_count++] = (tw_leap_field){.storage = storage, .original = TW_NONE};
    return true;
}

static bool add_swapped(const tw_program *program, const int *storages, tw_leap *leap)
{
    int low = (int)tw_min(storages[0], storages[1]), high = (int)tw_max(storages[0], storages[1]);
    if (!add_field(leap, low) || !add_field(leap, high) || low >= program->tensor_count)
        return false;
    if (high < program->tensor_count)
        return leap->exchanges = true;
    tw_leap_field *twin = &leap->fields[tw_leap_field_of(leap, high)];
    int before = twin->original;
    twin->original = tw_leap_field_of(leap, low);
    return before == TW_NONE || before == twin->original;
}

/* The grid's axes are numbered slowest first. */
static bool find_digits(const tw_storage *storage, tw_axes grid, tw_leap_field *field,
                        int64_t *extents)
{
    const tw_home *home = storage->home;
    int rising[TW_MAX_AXES], axis = __builtin_popcountll(grid);
    int count = tw_axes_by_stride(home->strides, TW_AXIS(storage->rank) - 1, rising);
    int64_t components = 1, span = 1;
    field->woven = 1;
    for (int k = 0; k < count && components <= TW_LEAP_RESULTS; k++) {
        tw_leap_digit digit = {home->extents[rising[k]], home->strides[rising[k]], TW_NONE};
        if (digit.extent == 1)
            continue;
        if (grid & TW_AXIS(rising[k])) {
            field->woven = digit.stride == components ? (int)components : field->woven;
            extents[digit.axis = --axis] = digit.extent;
            field->strides[axis] = digit.stride;
        } else {
            components *= digit.extent;
        }
        span += digit.stride * (digit.extent - 1);
        field->digits[field->digit_count++] = digit;
    }
    field->components = (int)components;
    field->span = span;
    return 0 < components && components <= TW_LEAP_RESULTS;
}

/* Takes the grid from the first tensor, and holds the others to it. */
static bool fit_grid(const tw_tensor *tensor, const tw_storage *storage, tw_axes grid,
                     tw_leap_field *field, tw_leap *leap)
{
    int64_t extents[TW_LEAP_RANK] = {0};
    int rank = __builtin_popcountll(grid);
    if (rank < 1 || rank > TW_LEAP_RANK || tensor->is_fleeting || tensor->is_private ||
        tw_type_is_complex(tensor->type) || !tw_home_rises(storage->home, storage->rank) ||
        !find_digits(storage, grid, field, extents))
        return false;
    if (leap->rank)
        return leap->type == tensor->type && memcmp(leap->extents, extents, sizeof extents) == 0;
    leap->type = tensor->type;
    leap->rank = rank;
    memcpy(leap->extents, extents, sizeof extents);
    return true;
}

bool tw_leap_find_fields(const tw_program *program, const tw_steps *plan, const tw_time_loop *loop,
                         tw_leap *leap)
{
    for (int s = 0; s < loop->count; s++) {
        const tw_step *step = &plan->steps[loop->first + s];
        if (step->kind == TW_STEP_SWAP ? !add_swapped(program, step->storages, leap)
                                       : find_grid_axes(plan, loop, step->storages[0]) &&
                                             !add_field(leap, step->storages[0]))
            return false;
    }
    for (tw_leap_field *f = leap->fields; f < leap->fields + leap->field_count; f++) {
        int id = f->original == TW_NONE ? f->storage : leap->fields[f->original].storage;
        if (id >= program->tensor_count || !fit_grid(program->tensors[id], &plan->storages[id],
                                                     find_grid_axes(plan, loop, id), f, leap))
            return false;
    }
    return leap->field_count > 0;
}
