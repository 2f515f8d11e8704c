/* Problems on a GPU, emulated or real. Failures fail the running test. */
#ifndef TESTS_SUPPORT_GPU_H
#define TESTS_SUPPORT_GPU_H

#include "runtime/kernel.h"
#include "tests/emulator/hooks.h"
#include "tests/support/problem.h"

/* From now on, every problem of this process is planned for the first GPU and runs there. */
void test_gpu_use(void);

/* The same as the setup of a group of tests. TEST_SETUP is for one that is built for both. */
int test_gpu_setup(void **state);
#ifdef TEST_ON_GPU
#define TEST_SETUP test_gpu_setup
#else
#define TEST_SETUP NULL
#endif

/* NULL until it is in use. */
tw_device *test_gpu(void);

/* Loads the driver, but does not start it. */
bool test_gpu_is_emulated(void);

/* Skips the running test on the emulator, or on a GPU that has less than `bytes` free. */
void test_gpu_skip_unless_real(size_t bytes);

/* Plans through tilewright.h, and prints how the plan will run. */
void test_gpu_plan(test_problem *problem);

/* Runs on a stream of its own. Arrays that are not `on_host` go to the device and back, with the
 * poison around them and their alignment. */
void test_gpu_run(test_problem *problem);
tw_status test_gpu_try_running(test_problem *problem, tw_error *cause);

/* On the emulator, runs at most `blocks` of each kernel of the executable, and moves no data. The
 * arrays need no memory, but for a scalar that counts passes, and their strides must be positive.
 */
const emu_report *test_gpu_sample(test_problem *problem, int blocks);

/* Likewise for one kernel, whose `count` buffers get that many bytes on either side. */
const emu_report *test_gpu_sample_kernel(const tw_kernel *kernel, int blocks, int count,
                                         size_t bytes);

#endif
