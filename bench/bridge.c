/* What the benchmark calls beside the public API. */
#include "runtime/roofline.h"

TW_API tw_status tw_bench_repeat(tw_plan *plan, long count, tw_error *err)
{
    for (long i = 0; i < count; i++)
        TW_TRY(tw_plan_run(plan, err));
    return TW_OK;
}

/* `amounts` holds flops, then bytes read, written and updated. */
TW_API tw_status tw_bench_roofline(const double *amounts, bool single_precision, double *seconds,
                                   tw_error *err)
{
    tw_work work = {.flops = amounts[0],
                    .bytes_read = amounts[1],
                    .bytes_written = amounts[2],
                    .single_precision = single_precision};
    tw_roofline roofline;
    TW_TRY(tw_roofline_measure(0, &work, amounts[3], &roofline, err));
    *seconds = roofline.seconds;
    return TW_OK;
}

/* Fills `rates` with the f64 peak, the f32 peak and the bandwidth of a copy too large to cache. */
TW_API tw_status tw_bench_ceilings(double *rates, tw_error *err)
{
    TW_TRY(tw_roofline_peak(0, false, &rates[0], err));
    TW_TRY(tw_roofline_peak(0, true, &rates[1], err));
    return tw_roofline_bandwidth(0, TW_TRAFFIC_COPY, 0x1p40, &rates[2], err);
}
