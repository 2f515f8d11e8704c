/* The inside of an executable, shared by the files that implement runtime/executable.h. */
#ifndef TW_RUNTIME_COMPILED_H
#define TW_RUNTIME_COMPILED_H

#include <pthread.h>

#include "codegen/gpu/fused.h"
#include "codegen/plan/steering.h"
#include "runtime/array.h"
#include "runtime/executable.h"
#include "runtime/kernel.h"
#include "tuner/depth.h"
#include "tuner/space.h"

/* One kernel, which serves every step with an equal group. Groups that differ only in their
 * constants have kernels of their own, but the schedule of the first: their `leader`. */
typedef struct {
    tw_problem problem;
    int leader;
    const tw_group *whole; /* in a time tile, the problem's group is a tile of this; or NULL */
    tw_axes windowed;
    bool is_in_crew;
    bool is_fused;              /* a step of a fused kernel, which has no kernel of its own */
    const tw_executable *owner; /* of such a step, once it has its berth */
    double runs;                /* of all the kernels that it leads, in one run of the plan */
    tw_schedule schedule;
    double measured; /* seconds; 0 if the schedule was not timed */
    tw_kernel *kernel;
    tw_kernel *_Atomic twin; /* on a GPU, for pointers that `kernel` does not accept */
} tw_compiled_step;

typedef struct {
    tw_fused fused;                  /* of a recurrence, only its `call` */
    const tw_recurrence *recurrence; /* or NULL */
    tw_kernel *kernel;
    tw_kernel *_Atomic twin;
} tw_compiled_nest;

typedef struct {
    tw_time_loop loop;
    tw_time_tiles tiles;
    int threads;         /* the most that the tiles may use */
    double pass_seconds; /* roughly */
    double measured;     /* seconds a pass; 0 if the tiles were not timed */
} tw_tiled_loop;

/* What the runtime adds to a step. */
typedef struct {
    tw_compiled_step *compiled; /* of a kernel */
    int end;                    /* the END of a loop or a branch; otherwise the step itself */
    int otherwise;              /* the step after a branch's ELSE, or TW_NONE */
    int cell;                   /* where kernels read a loop's counter, or TW_NONE if none does */
    int zeroed_count, *zeroed;  /* the storages that start as zeros here */
    double runs;                /* in one run of the plan */
    bool is_check;              /* a kernel that writes the fault */
    bool is_in_crew;            /* it runs on one thread, beside other passes of a loop */
    bool deals_inner;           /* its threads take the passes of the loops that are `is_dealt` */
    double crew_seconds;        /* roughly, of a loop whose passes go to threads; otherwise 0 */
    tw_compiled_nest *nest;     /* of a loop that is one kernel */
    bool is_fused;              /* it is such a loop, or stands in one */
    bool is_recurrent;          /* and that loop is a recurrence */
    tw_tiled_loop *tiled;       /* of a loop that is tiled in time */
    const tw_group *cropped;    /* of a kernel in such a loop: its part of one tile */
    tw_axes windowed;
    struct tw_compiled_leap *leap; /* of a loop with time tiles on a GPU */
} tw_action;

static inline bool tw_action_launches(const tw_action *action)
{
    return action->nest || (action->compiled && !action->is_fused);
}

struct tw_executable {
    tw_arena arena;
    const tw_program *program;
    tw_target target;
    tw_steps plan;
    tw_action *actions; /* one for each step */
    int kernel_count;
    tw_compiled_step *kernels;
    bool is_work_guessed; /* what runs depends on values that planning did not know */

    bool has_lists, has_places; /* the second if it swaps storages or tiles a loop */

    /* The workspace holds shared storages, private ones, and scratch. Each further thread of a crew
     * has the last two again, `member_bytes` further on. */
    int crew;
    bool *is_private;
    size_t *offsets;
    size_t shared_bytes, stored_bytes, member_bytes, workspace_bytes;
    size_t tile_bytes;       /* of scratch, for each thread of a loop that is tiled in time */
    size_t memory;           /* the cap; 0 for none */
    tw_array *_Atomic spare; /* a workspace that is kept between runs */

    /* What fused kernels keep in shared memory has its `offsets` there. */
    int nest_count;
    tw_compiled_nest *nests;
    bool *is_on_chip;
    size_t chip_bytes;

    bool has_leaps;

    tw_device *device;
    void *tables; /* on the device, where the plan's storages point once it is loaded */
    pthread_mutex_t twinning;
};

static inline void tw_step_move_buffers(const tw_step *step, const tw_pass *pass, void **buffers)
{
    for (const tw_move *move = step->moves; move < step->moves + step->move_count; move++)
        buffers[move->buffer] =
            (char *)buffers[move->buffer] + tw_pass_value(pass, move->counter) * move->stride *
                                                tw_buffer_unit(&step->group.buffers[move->buffer]);
}

/* Sets each action's `runs`. `scalars` is as in tw_settings. */
void tw_executable_count_runs(tw_executable *e, const void *const *scalars);

/* Picks the loops whose passes go to `threads` threads; none if that is 1. */
void tw_executable_form_crews(tw_executable *e, int threads);

/* Lists the distinct kernels, and gives each a schedule. */
tw_status tw_executable_choose(tw_executable *e, const tw_settings *settings, tw_error *err);

/* Gives schedules to the steps of fused kernels, which must have their berth; or to the others. */
tw_status tw_executable_schedule(tw_executable *e, bool is_fused, const tw_settings *settings,
                                 tw_error *err);

/* Compiles or loads the kernels that are missing. */
tw_status tw_executable_compile(tw_executable *e, tw_error *err);

/* A kernel that is cached, and loaded onto the device if there is one. */
tw_status tw_executable_make_kernel(const tw_executable *e, const tw_group *group,
                                    const tw_schedule *schedule, tw_kernel **kernel, tw_error *err);

tw_status tw_executable_make_fused(const tw_executable *e, const tw_fused *fused, bool narrow,
                                   tw_kernel **kernel, tw_error *err);

/* Copies the constant tables to the device, once. */
tw_status tw_executable_move_tables(tw_executable *e, tw_error *err);

/* Queues the action's kernel, or its twin. `scratch` has the room that `workspace_bytes` allows. */
tw_status tw_executable_queue(tw_executable *e, const tw_action *action, void *const *buffers,
                              void *scratch, void *stream, tw_error *err);

/* Gives a step the schedule that is remembered for it, or else the model's. For `is_minor`, see
 * tw_choose_attempt. */
tw_status tw_step_choose(tw_compiled_step *step, bool is_minor, const tw_settings *settings,
                         tw_error *err);

/* What the step's kernel is made from, if its problem has the schedule `chosen`. */
static inline const tw_group *tw_step_group(const tw_compiled_step *step)
{
    return step->whole ? step->whole : step->problem.group;
}

tw_schedule tw_step_schedule(const tw_compiled_step *step, const tw_schedule *chosen);

/* Remembers the step's schedule on disk. */
tw_status tw_step_remember(const tw_compiled_step *step, tw_error *err);

/* A guess at one thread's time, before there is a schedule. */
double tw_step_rough_seconds(const tw_group *group);

static inline double tw_step_rough_total(const tw_compiled_step *step)
{
    return step->runs * tw_step_rough_seconds(step->problem.group);
}

/* The measured time, or else the model's. */
double tw_step_seconds(const tw_compiled_step *step);
size_t tw_step_scratch_bytes(const tw_compiled_step *step);

#endif
