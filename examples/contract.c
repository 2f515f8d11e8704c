/* Transforms one index of a tensor, B[i,a,j] = scale * U[a,p] * A[i,p,j], and checks the result.
 *
 *     cc -Iinclude examples/contract.c -Lbuild/lib -Wl,-rpath,$PWD/build/lib -ltilewright -lm
 */
#include <math.h>
#include <stdio.h>

#include <tilewright.h>

enum { N = 24, M = 10 };

static const char text[] = "sizes: {N: ~, M: ~}\n"
                           "tensors:\n"
                           "  A: f64[N, N, N]\n"
                           "  U: f64[M, N]\n"
                           "  B: f64[N, M, N]\n"
                           "  scale: f64 = 1\n"
                           "equations:\n"
                           "  - B[i,a,j] = scale * U[a,p] * A[i,p,j]\n";

static double A[N][N][N], U[M][N], B[N][M][N];

/* Every call returns TW_OK, which is 0, or fills `err`. */
static bool transform(double scale, tw_error *err)
{
    tw_spec *spec = NULL;
    tw_args *args = NULL;
    tw_plan *plan = NULL;
    bool failed = tw_spec_load_text(text, &spec, err) || tw_args_create(spec, NULL, &args, err) ||
                  tw_args_set_memory(args, "A", TW_F64, 3, (int64_t[]){N, N, N}, NULL, A, err) ||
                  tw_args_set_memory(args, "U", TW_F64, 2, (int64_t[]){M, N}, NULL, U, err) ||
                  tw_args_set_memory(args, "B", TW_F64, 3, (int64_t[]){N, M, N}, NULL, B, err) ||
                  tw_args_set_scalar(args, "scale", TW_F64, &scale, err) ||
                  tw_plan_create(args, NULL, &plan, err) || tw_plan_run(plan, err);
    tw_plan_destroy(plan);
    tw_args_destroy(args);
    tw_spec_destroy(spec);
    return !failed;
}

int main(void)
{
    for (int k = 0; k < N * N * N; k++)
        A[k / (N * N)][k / N % N][k % N] = sin(k);
    for (int k = 0; k < M * N; k++)
        U[k / N][k % N] = cos(k);

    tw_error err;
    if (!transform(0.5, &err)) {
        fprintf(stderr, "%s\n", err.message);
        return 1;
    }

    double expected = 0;
    for (int p = 0; p < N; p++)
        expected += 0.5 * U[3][p] * A[5][p][7];
    printf("B[5,3,7] = %.12f; a plain loop gives %.12f\n", B[5][3][7], expected);
    return fabs(B[5][3][7] - expected) < 1e-12 ? 0 : 1;
}
