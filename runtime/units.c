/* Reads a number and its unit. */
#include "runtime/units.h"

#include <stdlib.h>
#include <strings.h>

typedef struct {
    const char *spellings[3];
    double scale;
} unit;

static const unit byte_units[] = {
    {{"", "B"}, 1},
    {{"K", "KB", "KiB"}, 0x1p10},
    {{"M", "MB", "MiB"}, 0x1p20},
    {{"G", "GB", "GiB"}, 0x1p30},
    {{"T", "TB", "TiB"}, 0x1p40},
    {{NULL}, 0},
};

static const unit time_units[] = {
    {{"", "s"}, 1}, {{"ms"}, 1e-3}, {{"m", "min"}, 60}, {{"h"}, 3600}, {{NULL}, 0},
};

/* 0 if the unit is unknown. */
static double read_amount(const char *text, const unit *units)
{
    char *end;
    double number = strtod(text, &end);
    for (end += *end == ' '; units->scale > 0; units++)
        for (int k = 0; k < 3 && units->spellings[k]; k++)
            if (strcasecmp(end, units->spellings[k]) == 0)
                return number * units->scale;
    return 0;
}

tw_status tw_bytes_parse(const char *text, size_t *bytes, tw_error *err)
{
    double amount = read_amount(text, byte_units);
    if (!(amount >= 1 && amount < 0x1p62))
        return tw_error_set(err, TW_ERR_ARGUMENT,
                            "'%s' is not an amount of memory, such as 512M or 2G", text);
    *bytes = (size_t)amount;
    return TW_OK;
}

tw_status tw_seconds_parse(const char *text, double *seconds, tw_error *err)
{
    *seconds = read_amount(text, time_units);
    if (!(*seconds > 0 && *seconds < 1e9))
        return tw_error_set(err, TW_ERR_ARGUMENT, "'%s' is not a length of time, such as 30s or 2m",
                            text);
    return TW_OK;
}
