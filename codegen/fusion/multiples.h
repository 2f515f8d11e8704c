/* Where additions have pipes of their own, a formula that is mostly products runs faster if its
 * small multiples, such as `3*u[i]`, are made by adding. Each is the rounded product, exactly, but
 * it can no longer be fused into a sum. */
#ifndef TW_CODEGEN_FUSION_MULTIPLES_H
#define TW_CODEGEN_FUSION_MULTIPLES_H

#include "codegen/fusion/maker.h"

/* Whether the formula is long, and its multipliers would still have the most to do. */
bool tw_multiples_pay(const tw_expr *formula);

/* The formula with sums for its multiples of real elements by 2 to 5. */
const tw_expr *tw_multiples_rewrite(tw_maker *m, const tw_expr *formula);

#endif
