/* The inside of an executable, shared by the files that implement runtime/executable.h. */
#ifndef TW_RUNTIME_COMPILED_H
#define TW_RUNTIME_COMPILED_H

#include "codegen/steps.h"
#include "runtime/executable.h"
#include "runtime/kernel.h"
#include "tuner/space.h"

typedef struct {
    tw_problem problem;
    tw_schedule schedule;
    double measured; /* seconds; 0 if the schedule was not timed */
    tw_kernel *kernel;
} tw_compiled_step;

/* One run's stored temporaries, then its kernels' scratch. */
typedef struct tw_workspace tw_workspace;

struct tw_executable {
    tw_arena arena;
    const tw_program *program;
    tw_target target;
    tw_steps plan;
    tw_compiled_step *steps;
    size_t *offsets; /* of each storage in the workspace */
    size_t stored_bytes, workspace_bytes;
    bool is_capped;
    tw_workspace *_Atomic spare; /* kept between runs */
};

/* Gives a step the schedule that is remembered for it, or else the model's. */
tw_status tw_step_choose(tw_compiled_step *step, const tw_settings *settings, tw_error *err);

/* Remembers the step's schedule on disk. */
tw_status tw_step_remember(const tw_compiled_step *step, tw_error *err);

/* The measured time, or else the model's. */
double tw_step_seconds(const tw_compiled_step *step);
size_t tw_step_scratch_bytes(const tw_compiled_step *step);

#endif
