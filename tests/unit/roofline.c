/* The roofline's arithmetic and its limits. No test depends on how fast the machine is. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "runtime/roofline.h"

static void assert_is_rate(double rate)
{
    assert_true(rate > 0 && isfinite(rate));
}

static void every_probe_gives_a_rate(void **state)
{
    (void)state;
    static const double sizes[] = {0, 5001, (2 << 20) + 1};
    double rate = 0;
    assert_int_equal(tw_roofline_peak(1, true, &rate, NULL), TW_OK);
    assert_is_rate(rate);
    for (int traffic = 0; traffic < TW_TRAFFIC_COUNT; traffic++)
        for (int at = 0; at < 3; at++) {
            rate = 0;
            assert_int_equal(tw_roofline_bandwidth(at, traffic, sizes[at], &rate, NULL), TW_OK);
            assert_is_rate(rate);
        }
}

static void the_longer_time_is_the_roofline(void **state)
{
    (void)state;
    tw_roofline found;
    tw_work work = {.flops = 1e15, .bytes_read = 8192, .bytes_written = 4096};
    assert_int_equal(tw_roofline_measure(1, &work, 4096, &found, NULL), TW_OK);
    assert_false(found.memory_bound);
    assert_true(found.seconds == work.flops / found.peak);

    work.flops = 0;
    assert_int_equal(tw_roofline_measure(1, &work, -1, &found, NULL), TW_OK);
    assert_true(found.memory_bound);
    assert_true(fabs(found.seconds * found.bandwidth - 12288) < 1e-6);
}

static void no_work_takes_no_time(void **state)
{
    (void)state;
    tw_roofline found;
    assert_int_equal(tw_roofline_measure(0, &(tw_work){0}, 0, &found, NULL), TW_OK);
    assert_true(found.seconds == 0 && found.bandwidth == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_probe_gives_a_rate),
        cmocka_unit_test(the_longer_time_is_the_roofline),
        cmocka_unit_test(no_work_takes_no_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
