/* What the files that find a leap share. */
#ifndef TW_CODEGEN_GPU_LEAP_PARTS_H
#define TW_CODEGEN_GPU_LEAP_PARTS_H

#include "codegen/gpu/leap.h"
#include "codegen/graph.h"

/* leap_fields.c: sets the grid and the fields, but for their planes and parameters. */
bool tw_leap_find_fields(const tw_program *program, const tw_steps *plan, const tw_time_loop *loop,
                         tw_leap *leap);

/* TW_NONE if the storage is no field. */
int tw_leap_field_of(const tw_leap *leap, int storage);

/* Takes an offset apart. False if it is that of no element. */
bool tw_leap_locate(const tw_leap_field *field, int64_t offset, int64_t *position, int *component);

/* leap_unroll.c: the parallel axes of a step's group, in parts. A part's stride counts steps of the
 * axis that it belongs to. */
typedef struct {
    const tw_step *step;
    const tw_steps *plan;
    const tw_statement *repeat;
    int count;
    tw_leap_digit digits[TW_MAX_AXES];
    int owners[TW_MAX_AXES];
} tw_leap_unrolling;

/* Parts them as the axes of the field that the step writes. False unless it writes a box. */
bool tw_leap_sweep_digits(const tw_leap_field *field, tw_leap_unrolling *how);

/* Keeps only `point_axis`, which may be TW_NONE. */
void tw_leap_list_digits(int point_axis, tw_leap_unrolling *how);

/* Sets the group and the results of a step whose kind and parameters are set. The group has the
 * axes that were kept, and TW_LEAP_PASS; the other parts, and all sums and shifts, are written out.
 * Only a sweep has strided reads of fields. False if that makes too many nodes or results. */
bool tw_leap_unroll(tw_arena *arena, const tw_leap_unrolling *how, tw_leap_step *own);

/* leap_reads.c: completes a sweep whose reads have their fields. False if one is not near. */
bool tw_leap_find_reads(tw_arena *arena, const tw_leap *leap, tw_leap_step *step);

#endif
