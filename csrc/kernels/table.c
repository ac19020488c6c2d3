/* Every kernel, for the instruction set and layout that the build names. */
#include "scheduled_steps.h"
#include "scores.h"
#include "structure.h"

const hl_kernels HL_TABLE = {
    .well_formed = well_formed,
    .repeats_a_column = repeats_a_column,
    .scores = scores,
    .list_columns = list_columns,
    .scheduled_steps = scheduled_steps,
};
