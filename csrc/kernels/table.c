/* Every kernel, for the instruction set and layout that the build names. */
#include "adaptive_steps.h"
#include "dual_passes.h"
#include "dual_steps.h"
#include "maps.h"
#include "moments.h"
#include "pair_steps.h"
#include "products.h"
#include "scheduled_steps.h"
#include "scores.h"
#include "similarities.h"
#include "structure.h"

const hl_kernels HL_TABLE = {
    .well_formed = well_formed,
    .repeats_a_column = repeats_a_column,
    .scores = scores,
    .dense_product = dense_product,
    .sparse_product = sparse_product,
    .cosines = cosines,
    .gaussians = gaussians,
    .chi2_waves = chi2_waves,
    .crossed_sizes = crossed_sizes,
    .cross = cross,
    .list_columns = list_columns,
    .scheduled_steps = scheduled_steps,
    .column_moments = column_moments,
    .dual_steps = dual_steps,
    .dual_evaluate = dual_evaluate,
    .dual_combine = dual_combine,
    .expand = expand,
    .similarities_of_products = similarities_of_products,
    .pair_steps = pair_steps,
    .square_sum = square_sum,
    .adaptive_steps = adaptive_steps,
};
