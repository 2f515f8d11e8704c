/* Quick runs take the first. */
#include "tests/support/pair_specs.h"

const test_pair_spec test_pair_specs[TEST_PAIR_SPECS] = {
    {"particles/gravity.yaml", "accelerations", {0}, 16, 12},
    {"particles/gravity.yaml", "field", {100003}, 16, 12},
    {"particles/lennard-jones.yaml", NULL, {0}, 12, 12},
    {"machine-learning/kernel-sums.yaml", "gaussian", {0}, 16, 12},
    {"machine-learning/kernel-sums.yaml", "gaussian", {10, 1000003}, 16, 12},
    {"machine-learning/kernel-sums.yaml", "log_density", {0}, 16, 12},
    {"machine-learning/neighbours.yaml", "nearest", {0}, 12, 12},
    {"machine-learning/neighbours.yaml", "nearest", {0, 0, 128}, 0, 0},
    {"machine-learning/neighbours.yaml", "within", {0}, 0, 0},
    {"machine-learning/neighbours.yaml", "histogram", {0}, 0, 0},
    {"particles/near-field.yaml", NULL, {0}, 0, 0},
    {"seismic/kirchhoff.yaml", NULL, {0}, 0, 0},
    {"proteomics/peptides.yaml", "windows", {0}, 0, 0},
    {"proteomics/peptides.yaml", "search", {0}, 0, 0},
    {"genomics/linkage.yaml", NULL, {20000}, 0, 0},
};
