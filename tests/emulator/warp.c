/* What the lanes of a warp do together. The layouts are those of the PTX manual. */
#include <math.h>
#include <string.h>

#include "tests/emulator/grid.h"

void emu_warp_exchange(emu_thread *lanes)
{
    int mistake = emu_grid.launch->broken & EMU_EXCHANGE_BIT ? 1 : 0;
    uint64_t values[EMU_WARP];
    for (int lane = 0; lane < EMU_WARP; lane++)
        memcpy(&values[lane], lanes[lane].result, (size_t)lanes[lane].size);
    for (int lane = 0; lane < EMU_WARP; lane++)
        memcpy(lanes[lane].result, &values[lane ^ lanes[lane].distance ^ mistake],
               (size_t)lanes[lane].size);
}

static int count_common(const double *a, const double *b)
{
    uint64_t words[2];
    memcpy(&words[0], a, sizeof *a);
    memcpy(&words[1], b, sizeof *b);
    return __builtin_popcountll(words[0] & words[1]);
}

void emu_warp_mma(emu_thread *lanes)
{
    int of_bits = lanes->size & EMU_BITS_BIT, depth = lanes->size - of_bits;
    int mistake = emu_grid.launch->broken & (of_bits ? of_bits : depth) ? 1 : 0;
    double a[16][16] = {{0}}, b[16][8] = {{0}};
    for (int lane = 0; lane < EMU_WARP; lane++) {
        int g = lane / 4, t = lane % 4;
        for (int i = 0; i < depth / 2; i++)
            a[g + 8 * (i % 2)][t + 4 * (i / 2)] = lanes[lane].a[i];
        for (int i = 0; i < depth / 4; i++)
            b[t + 4 * i][g ^ mistake] = lanes[lane].b[i];
    }
    for (int lane = 0; lane < EMU_WARP; lane++) {
        double *c = lanes[lane].result;
        int g = lane / 4, t = lane % 4;
        for (int k = 0; k < depth; k++) {
            for (int i = 0; i < 4; i++) {
                const double *x = &a[g + 8 * (i / 2)][k], *y = &b[k][2 * t + i % 2];
                c[i] = of_bits ? c[i] + count_common(x, y) : fma(*x, *y, c[i]);
            }
        }
    }
}
