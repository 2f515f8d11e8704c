/* A spec with arrays for its arguments. */
#include "tests/support/problem.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/numbers.h"
#include "codegen/target.h"
#include "expr/evaluate.h"
#include "tests/support/gpu.h"

void test_require(tw_status status, const tw_error *err)
{
    if (status != TW_OK)
        fail_msg("%s", err->message);
}

bool test_is_long(void)
{
    const char *setting = getenv("TILEWRIGHT_TEST_LONG");
    return setting && strcmp(setting, "0") != 0;
}

static void open_kernel(test_problem *problem, const char *name, const tw_binding *binding)
{
    const char *spec = problem->spec;
    tw_error err;
    int kernel = 0;
    test_require(tw_document_parse(spec, strlen(spec), "test.yaml", &problem->document, &err),
                 &err);
    if (name)
        test_require(tw_document_find_kernel(problem->document, name, &kernel, &err), &err);
    test_require(tw_document_bind(problem->document, kernel, binding, &problem->arena,
                                  &problem->program, &err),
                 &err);
    assert_true(problem->program->tensor_count <= TEST_MAX_TENSORS);
    problem->count = tw_document_outline(problem->document)->kernels[kernel].parameter_count;
    for (int id = 0; id < problem->count; id++) {
        const tw_tensor *tensor = problem->program->tensors[id];
        test_array *array = &problem->arrays[id];
        *array = (test_array){.type = tensor->type, .rank = tensor->rank, .poison = (uint32_t)id};
        int64_t stride = 1;
        for (int axis = tensor->rank - 1; axis >= 0; axis--) {
            array->extents[axis] = tensor->extents[axis];
            array->strides[axis] = stride;
            stride *= tw_max(tensor->extents[axis], 1);
        }
    }
}

void test_problem_open(test_problem *problem, const char *spec)
{
    *problem = (test_problem){.spec = spec};
    open_kernel(problem, NULL, &(tw_binding){0});
}

void test_problem_open_example(test_problem *problem, const char *file, const char *kernel,
                               const int64_t sizes[TEST_MAX_SIZES])
{
    char path[PATH_MAX];
    tw_text text = {0};
    tw_error err;
    tw_size_choice choices[TEST_MAX_SIZES];
    for (int k = 0; k < TEST_MAX_SIZES; k++)
        choices[k] = (tw_size_choice){sizes[k] > 0, sizes[k]};
    tw_path_join(path, TW_SOURCE_DIR "/specs", file);
    test_require(tw_file_read(path, SIZE_MAX, &text, &err), &err);
    *problem = (test_problem){0};
    problem->spec = tw_arena_string(&problem->arena, text.data, text.length);
    tw_text_release(&text);
    open_kernel(problem, kernel, &(tw_binding){.sizes = choices});
}

static void release_lists(test_problem *problem)
{
    for (int id = 0; id < TEST_MAX_TENSORS; id++) {
        free(problem->lists[id].data);
        problem->lists[id] = (tw_emitted){0};
    }
}

void test_problem_close(test_problem *problem)
{
    release_lists(problem);
    for (int id = 0; id < problem->count; id++)
        test_array_unmap(&problem->arrays[id]);
    tw_executable_destroy(problem->executable);
    tw_plan_destroy(problem->plan);
    tw_spec_destroy(problem->public_spec);
    tw_arena_release(&problem->arena);
    tw_document_destroy(problem->document);
}

test_array *test_problem_array(test_problem *problem, const char *name)
{
    int id = 0;
    while (id < problem->count && strcmp(problem->program->tensors[id]->name, name) != 0)
        id++;
    assert_true(id < problem->count);
    return &problem->arrays[id];
}

static void make_views(const test_problem *problem, tw_view *views)
{
    for (int id = 0; id < TEST_MAX_TENSORS; id++) {
        views[id].data = problem->arrays[id].data;
        memcpy(views[id].strides, problem->arrays[id].strides, sizeof views[id].strides);
    }
}

tw_status test_problem_try_evaluating(test_problem *problem, tw_error *err)
{
    tw_view views[TEST_MAX_TENSORS] = {0};
    make_views(problem, views);
    release_lists(problem);
    return tw_program_evaluate(problem->program, views, 0, problem->lists, err);
}

void test_problem_evaluate(test_problem *problem)
{
    tw_error err;
    test_require(test_problem_try_evaluating(problem, &err), &err);
}

tw_status test_problem_plan(test_problem *problem, const tw_settings *settings, tw_error *err)
{
    tw_view views[TEST_MAX_TENSORS] = {0};
    make_views(problem, views);
    tw_executable_destroy(problem->executable);
    problem->executable = NULL;
    tw_settings own = *settings;
    if (test_gpu()) {
        own.device = test_gpu();
        own.target = NULL;
        own.threads = 0;
        own.run_time = false;
    }
    return tw_executable_create(problem->program, views, &own, &problem->executable, err);
}

tw_status test_problem_try_running(test_problem *problem, tw_error *err)
{
    release_lists(problem);
    if (test_gpu())
        return test_gpu_try_running(problem, err);
    void *data[TEST_MAX_TENSORS];
    for (int id = 0; id < TEST_MAX_TENSORS; id++)
        data[id] = problem->arrays[id].data;
    TW_TRY(tw_executable_load(problem->executable, err));
    return tw_executable_call(problem->executable,
                              &(tw_call){.data = data, .lists = problem->lists}, err);
}

void test_problem_run(test_problem *problem)
{
    tw_error err;
    test_require(test_problem_try_running(problem, &err), &err);
}

int test_targets(const char *names[TEST_MAX_TARGETS])
{
    static const char *const all[TEST_MAX_TARGETS] = {"avx512", "avx2", "neon", "generic"};
    int count = 0;
    for (int k = 0; k < TEST_MAX_TARGETS; k++) {
        tw_target target;
        tw_error err;
        test_require(tw_target_find(all[k], &target, &err), &err);
        if (target.runs_here)
            names[count++] = all[k];
    }
    return count;
}
