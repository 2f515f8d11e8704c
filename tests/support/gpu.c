/* Problems on a GPU. */
#include "tests/support/gpu.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"

static tw_device *device;

void test_gpu_use(void)
{
    tw_error err;
    test_require(tw_device_open(0, &device, &err), &err);
}

int test_gpu_setup(void **state)
{
    (void)state;
    test_gpu_use();
    return 0;
}

tw_device *test_gpu(void)
{
    return device;
}

bool test_gpu_is_emulated(void)
{
    return emu_find() != NULL;
}

void test_gpu_skip_unless_real(size_t bytes)
{
    size_t available, total;
    tw_error err;
    if (!device)
        return;
    test_require(tw_device_memory(device, &available, &total, &err), &err);
    if (test_gpu_is_emulated() || available < bytes)
        skip();
}

/* The part of the host's memory that has a mirror on the device. */
typedef struct {
    char *start;
    size_t bytes;
} window;

/* The emulator reports any access past an allocation, so there the window ends with the last
 * element. On hardware only the poison that follows can show one. */
static window window_of(const test_array *array)
{
    int64_t below, span = test_array_span(array, &below);
    if (!array->pages)
        return (window){array->data - below, (size_t)span};
    size_t used = (size_t)(array->data - below + span - array->pages);
    return (window){array->pages, test_gpu_is_emulated() ? used : array->bytes};
}

/* Memory that the test mapped itself may be sparse, so only its rows move. */
static void transfer(const test_array *array, char *mirror, bool upwards, void *stream)
{
    window whole = window_of(array), piece = whole;
    int64_t row = array->rank ? array->extents[array->rank - 1] : 1;
    int64_t pieces = array->pages ? 1 : test_array_count(array) / row;
    for (int64_t k = 0; k < pieces && whole.bytes; k++) {
        if (!array->pages)
            piece = (window){test_array_element(array, k * row),
                             (size_t)row * tw_type_size(array->type)};
        char *there = mirror + (piece.start - whole.start);
        tw_error err;
        test_require(
            upwards ? tw_device_upload(device, there, piece.start, piece.bytes, stream, &err)
                    : tw_device_download(device, piece.start, there, piece.bytes, stream, &err),
            &err);
    }
}

/* Sets where each array is for the run, and the memory to free afterwards. */
static void place_arrays(const test_problem *problem, void **data, void **mirrors)
{
    for (int id = 0; id < problem->count; id++) {
        const test_array *array = &problem->arrays[id];
        data[id] = array->data;
        if (problem->on_host >> id & 1)
            continue;
        window whole = window_of(array);
        tw_error err;
        test_require(
            tw_device_allocate(device, whole.bytes ? whole.bytes : 1, "a test", &mirrors[id], &err),
            &err);
        data[id] = (char *)mirrors[id] + (test_array_count(array) ? array->data - whole.start : 0);
    }
}

void test_gpu_plan(test_problem *problem)
{
    tw_args *args;
    tw_error err;
    test_require(tw_spec_load_text(problem->spec, &problem->public_spec, &err), &err);
    test_require(tw_args_create(problem->public_spec, problem->program->name, &args, &err), &err);
    for (int id = 0; id < problem->count; id++) {
        const test_array *a = &problem->arrays[id];
        void *data = problem->on_host >> id & 1 ? a->data : NULL;
        test_require(tw_args_set_memory(args, problem->program->tensors[id]->name, a->type, a->rank,
                                        a->extents, a->strides, data, &err),
                     &err);
    }
    tw_options options = {.device = "cuda", .untuned = true};
    test_require(tw_plan_create(args, &options, &problem->plan, &err), &err);
    tw_args_destroy(args);
    char *text;
    test_require(tw_plan_explain(problem->plan, &text, &err), &err);
    printf("%s", text);
    free(text);
}

static tw_status launch(test_problem *problem, void *const *data, void *stream, tw_error *err)
{
    if (problem->plan)
        return tw_plan_run_on_stream(problem->plan, data, stream, err);
    TW_TRY(tw_executable_load(problem->executable, err));
    tw_call call = {.data = data, .stream = stream, .lists = problem->lists};
    return tw_executable_call(problem->executable, &call, err);
}

tw_status test_gpu_try_running(test_problem *problem, tw_error *cause)
{
    void *data[TEST_MAX_TENSORS] = {0}, *mirrors[TEST_MAX_TENSORS] = {0}, *stream;
    tw_error err;
    place_arrays(problem, data, mirrors);
    test_require(tw_stream_create(device, &stream, &err), &err);
    for (int id = 0; id < problem->count; id++)
        if (mirrors[id])
            transfer(&problem->arrays[id], mirrors[id], true, stream);
    tw_status status = launch(problem, data, stream, cause);
    for (int id = 0; id < problem->count; id++)
        if (mirrors[id])
            transfer(&problem->arrays[id], mirrors[id], false, stream);
    test_require(tw_device_wait(device, stream, &err), &err);
    tw_stream_destroy(device, stream);
    for (int id = 0; id < problem->count; id++)
        tw_device_free(device, mirrors[id]);
    return status;
}

void test_gpu_run(test_problem *problem)
{
    tw_error err;
    test_require(test_gpu_try_running(problem, &err), &err);
}

const emu_report *test_gpu_sample(test_problem *problem, int blocks)
{
    const emu_hooks *hooks = emu_find();
    void *data[TEST_MAX_TENSORS] = {0};
    tw_error err;
    test_require(tw_executable_load(problem->executable, &err), &err);
    for (int id = 0; id < problem->count; id++) {
        int64_t below, bytes = test_array_span(&problem->arrays[id], &below);
        test_require(tw_device_allocate(device, (size_t)bytes, "a test", &data[id], &err), &err);
    }
    const void *scalars[TEST_MAX_TENSORS] = {0};
    for (int id = 0; id < problem->count; id++)
        scalars[id] = problem->arrays[id].rank ? NULL : problem->arrays[id].data;
    hooks->start_counting(blocks, 1);
    tw_call call = {.data = data, .scalars = scalars};
    test_require(tw_executable_call(problem->executable, &call, &err), &err);
    const emu_report *report = hooks->stop_counting();
    assert_string_equal(hooks->fault(), "");
    for (int id = 0; id < problem->count; id++)
        tw_device_free(device, data[id]);
    return report;
}

const emu_report *test_gpu_sample_kernel(const tw_kernel *kernel, int blocks, int count,
                                         size_t bytes)
{
    const emu_hooks *hooks = emu_find();
    void *memory[count + 1], *buffers[count + 1];
    tw_error err;
    bytes = (size_t)tw_round_up((int64_t)bytes, TW_DEVICE_ALIGNMENT);
    hooks->start_counting(blocks, 1);
    for (int b = 0; b <= count; b++) {
        test_require(tw_device_allocate(device, 2 * bytes, "a test", &memory[b], &err), &err);
        buffers[b] = (char *)memory[b] + bytes;
    }
    test_require(tw_kernel_launch(kernel, buffers, buffers[count], NULL, &err), &err);
    const emu_report *report = hooks->stop_counting();
    assert_string_equal(hooks->fault(), "");
    for (int b = 0; b <= count; b++)
        tw_device_free(device, memory[b]);
    return report;
}
